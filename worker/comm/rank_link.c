#include "worker/comm/rank_link.h"

#include <poll.h>
#include <pthread.h>
#include <string.h>

#include "proto/base.h"
#include "proto/linger.h"
#include "proto/process.h"

static pthread_mutex_t send_lock = PTHREAD_MUTEX_INITIALIZER;

/* An answer and a cancellation are all that can be of use at once, so the oldest gives way. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t posted;
    struct message messages[4];
    size_t first, end;
} mail = {.lock = PTHREAD_MUTEX_INITIALIZER, .posted = PTHREAD_COND_INITIALIZER};

enum status rank_link_send_frames(char *frames, size_t size, struct error *err)
{
    pthread_mutex_lock(&send_lock);
    enum status status = message_send_frames(RANK_LINK_FD, frames, size, err);
    pthread_mutex_unlock(&send_lock);
    return status;
}

enum status rank_link_send(json_t *head, const void *blob, size_t blob_bytes, struct error *err)
{
    pthread_mutex_lock(&send_lock);
    enum status status = message_send(RANK_LINK_FD, head, blob, blob_bytes, err);
    pthread_mutex_unlock(&send_lock);
    return status;
}

static struct {
    char *frame;
    size_t size;
} beat;

/* It waits for no device, file or allocator, so nothing that a job does can make it late. */
static void *pulse(void *unused)
{
    struct error err;
    do
        poll(NULL, 0, HEARTBEAT_MS);
    while (rank_link_send_frames(beat.frame, beat.size, &err) == WQ_OK);
    return unused;
}

enum status rank_link_start_pulse(struct error *err)
{
    beat.frame = message_encode(message_head("beat", NULL), NULL, 0, &beat.size);
    return process_start_thread(pulse, NULL, err);
}

enum status rank_link_receive(struct message *message, struct error *err)
{
    return message_receive(RANK_LINK_FD, message, err);
}

void rank_link_linger(void)
{
    struct pollfd link = {.fd = RANK_LINK_FD, .events = POLLIN};
    uint64_t deadline_ns = linger_deadline();
    while (poll(&link, 1, 0) == 0 && linger_on(deadline_ns)) {
    }
}

void rank_link_post(struct message message)
{
    pthread_mutex_lock(&mail.lock);
    if (mail.end - mail.first == COUNT_OF(mail.messages))
        message_release(&mail.messages[mail.first++ % COUNT_OF(mail.messages)]);
    mail.messages[mail.end++ % COUNT_OF(mail.messages)] = message;
    pthread_mutex_unlock(&mail.lock);
    pthread_cond_signal(&mail.posted);
}

static struct message next_posted(void)
{
    pthread_mutex_lock(&mail.lock);
    while (mail.first == mail.end)
        pthread_cond_wait(&mail.posted, &mail.lock);
    struct message message = mail.messages[mail.first++ % COUNT_OF(mail.messages)];
    pthread_mutex_unlock(&mail.lock);
    return message;
}

struct message rank_link_await_regardless(const char *attempt)
{
    struct message message;
    struct error cancelled;
    while (rank_link_await(attempt, &message, &cancelled) != WQ_OK) {
    }
    return message;
}

enum status rank_link_await(const char *attempt, struct message *message, struct error *err)
{
    for (;;) {
        *message = next_posted();
        bool ours = strcmp(message_attempt(message), attempt) == 0;
        if (ours && !message_is(message, "cancel"))
            return WQ_OK;
        message_release(message);
        if (ours)
            return FAIL(err, WQ_CANCELLED, "the task was called off");
    }
}
