/* The rank's handle on one of its child processes. */
#ifndef WARPQ_WORKER_RANK_CHILD_H
#define WARPQ_WORKER_RANK_CHILD_H

#include "proto/channel.h"
#include "worker/options.h"

struct child {
    /* Set these once. */
    uv_loop_t *loop;
    const struct worker_options *options;
    const char *role;
    void (*on_message)(struct child *, const struct message *);
    void (*on_end)(struct child *, const char *how); /* It is gone, and its GPU is free. */
    void (*on_stuck)(struct child *);                /* It was killed, and will not go. */

    pid_t pid;               /* 0 when there is no process. */
    struct channel *channel; /* NULL once it no longer listens. */
    uv_work_t reaping;
    uv_timer_t patience; /* For its start, and for its end. */
    uv_timer_t pulse;    /* In between. */
    bool frozen;
};

void child_init(struct child *child);

/* One that is too long in starting, or whose heartbeat stops, is killed. */
enum status child_start(struct child *child, struct error *err);

/* Takes over `head`. Both are harmless when there is no process. */
void child_send(struct child *child, json_t *head, const void *blob, size_t blob_bytes);
void child_kill(struct child *child);

#endif
