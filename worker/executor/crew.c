#include "worker/executor/crew.h"

#include <errno.h>

static void *serve(void *argument)
{
    struct crew *crew = argument;
    pthread_mutex_lock(&crew->lock);
    int seat = crew->seats_taken++;
    for (uint64_t served = 0;; served++) {
        while (crew->round == served)
            pthread_cond_wait(&crew->called, &crew->lock);
        pthread_mutex_unlock(&crew->lock);
        crew->job(crew->context, seat);
        pthread_mutex_lock(&crew->lock);
        if (--crew->working == 0)
            pthread_cond_signal(&crew->finished);
    }
    return NULL;
}

enum status crew_hire(struct crew *crew, int size, struct error *err)
{
    *crew = (struct crew){.size = size};
    pthread_mutex_init(&crew->lock, NULL);
    pthread_cond_init(&crew->called, NULL);
    pthread_cond_init(&crew->finished, NULL);
    for (int i = 0; i < size; i++) {
        pthread_t thread = 0;
        errno = pthread_create(&thread, NULL, serve, crew);
        if (errno)
            return FAIL_ERRNO(err, "start a thread");
        pthread_detach(thread);
    }
    return WQ_OK;
}

void crew_start(struct crew *crew, void (*job)(void *context, int seat), void *context)
{
    pthread_mutex_lock(&crew->lock);
    crew->job = job;
    crew->context = context;
    crew->working = crew->size;
    crew->round++;
    pthread_mutex_unlock(&crew->lock);
    pthread_cond_broadcast(&crew->called);
}

void crew_wait(struct crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    while (crew->working > 0)
        pthread_cond_wait(&crew->finished, &crew->lock);
    pthread_mutex_unlock(&crew->lock);
}
