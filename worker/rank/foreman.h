/* Sees each task that the daemon sent through to exactly one `done`. Tasks go in order to the
 * executor or to the guest, several at a time but only to one of the two. When that child dies with
 * one task in its hands, the task is to blame; with more, each runs again, alone. */
#ifndef WARPQ_WORKER_RANK_FOREMAN_H
#define WARPQ_WORKER_RANK_FOREMAN_H

#include "proto/linger.h"
#include "worker/rank/budget.h"
#include "worker/rank/compile_desk.h"
#include "worker/rank/guest.h"
#include "worker/rank/relay.h"
#include "worker/rank/uplink.h"

struct foreman {
    struct child *executor;
    struct uplink *uplink;
    struct guest guest;
    struct compile_desk desk;
    struct budget budget;
    struct relay relay;
    struct waiting_task *first; /* In the order that they came. */
    struct child *running;      /* Who has the first `in_hand` of them. */
    int in_hand;
    bool executor_ready;
    bool dismissing;      /* We are ending that child, so none of its tasks did. */
    struct error verdict; /* Or if the first did, what becomes of it. */
    uv_timer_t deadline;  /* The first's. Until a task is first, it may be waiting for others. */
    struct loop_linger linger;
};

/* Set the guest's `start_order` before any task comes. */
void foreman_init(struct foreman *foreman, struct child *executor, struct uplink *uplink,
                  int pool_size);

void foreman_from_daemon(struct foreman *foreman, const struct message *message);
void foreman_from_child(struct foreman *foreman, struct child *child,
                        const struct message *message);

void foreman_executor_started(struct foreman *foreman);
void foreman_executor_ended(struct foreman *foreman, const char *how);

/* The daemon knows nothing of us yet. */
void foreman_link_up(struct foreman *foreman);

/* The link is down: stops and forgets every task. */
void foreman_drop_all(struct foreman *foreman);

#endif
