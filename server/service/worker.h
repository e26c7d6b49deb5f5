/* A connected worker. */
#ifndef WARPQ_SERVER_SERVICE_WORKER_H
#define WARPQ_SERVER_SERVICE_WORKER_H

#include "proto/base.h"
#include "server/service/service.h"
#include "server/store/data_table.h"

struct worker {
    struct seat seat;
    struct service *service;
    struct channel *channel;
    json_t *identity; /* As /v1/workers shows it, but for its state. */
    char *id_text;    /* As JSON. */
    struct metric_source source;
    int64_t executor_pid, guest_pid;
    int64_t held_bytes[2];  /* By its executor, and by its guest. */
    uint64_t busy_since_ns; /* With its first task; or, while it has none, idle since. */
    bool leaving;           /* It has said so. Its seat may have begun to drain before. */
};

static inline struct worker *worker_of(struct seat *seat)
{
    return CONTAINER_OF(seat, struct worker, seat);
}

/* Sets up the service's link, which the caller then starts. */
void workers_attach(struct service *service);

/* Tells those that hold a stored array that it is gone. */
void workers_forget(const struct service *service, const struct data_row *row);

/* The caller frees the text. */
char *workers_describe(const struct service *service);

#endif
