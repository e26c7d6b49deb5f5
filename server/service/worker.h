/* A connected worker. */
#ifndef WARPQ_SERVER_SERVICE_WORKER_H
#define WARPQ_SERVER_SERVICE_WORKER_H

#include "proto/base.h"
#include "server/service/service.h"

/* A worker's part in an attempt. */
struct duty {
    struct attempt *attempt;
    int member;
};

struct worker {
    struct seat seat;
    struct service *service;
    struct channel *channel;
    json_t *identity; /* As /v1/workers shows it, but for its state. */
    struct metric_source source;
    int64_t executor_pid, guest_pid;
    struct duty duties[SEAT_MAX_TASKS]; /* `seat.tasks` of them, in the order that they run. */
    uint64_t busy_since_ns;
    bool leaving;
};

static inline struct worker *worker_of(struct seat *seat)
{
    return CONTAINER_OF(seat, struct worker, seat);
}

/* Sets up the service's link, which the caller then starts. */
void workers_attach(struct service *service);

/* The caller frees the text. */
char *workers_describe(const struct service *service);

#endif
