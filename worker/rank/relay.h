/* Makes the MPI exchanges that a CPU executor asks for, polling only while one is under way. */
#ifndef WARPQ_WORKER_RANK_RELAY_H
#define WARPQ_WORKER_RANK_RELAY_H

#include "worker/comm/mpi_exchange.h"
#include "worker/rank/child.h"

struct relay {
    struct child *child;
    struct exchange *exchange;
    struct gang gang;
    uv_timer_t timer;
};

void relay_init(struct relay *relay, struct child *child, int pool_size);

/* The child gets its reply when the round is over. */
void relay_start(struct relay *relay, const struct message *task, const struct message *request);
void relay_abandon(struct relay *relay);

#endif
