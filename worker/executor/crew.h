/* Threads that sleep until all are given the same job. They last as long as the process. */
#ifndef WARPQ_WORKER_EXECUTOR_CREW_H
#define WARPQ_WORKER_EXECUTOR_CREW_H

#include <pthread.h>
#include <stdint.h>

#include "proto/error.h"

struct crew {
    pthread_mutex_t lock;
    pthread_cond_t called, finished;
    int size, seats_taken, working;
    uint64_t round;
    void (*job)(void *context, int seat);
    void *context;
};

enum status crew_hire(struct crew *crew, int size, struct error *err);

/* Each thread calls `job` once, with a seat of its own from 0 to size - 1. */
void crew_start(struct crew *crew, void (*job)(void *context, int seat), void *context);
void crew_wait(struct crew *crew);

#endif
