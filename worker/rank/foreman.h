/* Sees each task that the daemon sent through to exactly one `done`. Tasks run one at a time, in
 * the executor or in the guest, so when either dies only the task in its hands is to blame; the
 * rest wait for the next one. */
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
    struct child *running;      /* Who has the first, if anyone. */
    bool executor_ready;
    struct error verdict; /* Why we are stopping the running task, if we are. */
    uv_timer_t deadline;
    struct loop_linger linger;
};

/* Set the guest's `start_order` before any task comes. */
void foreman_init(struct foreman *foreman, struct child *executor, struct uplink *uplink,
                  int pool_size);

/* `folder` is where this host sees the daemon's state. */
void foreman_from_daemon(struct foreman *foreman, const struct message *message,
                         const char *folder);
void foreman_from_child(struct foreman *foreman, struct child *child,
                        const struct message *message);

void foreman_executor_started(struct foreman *foreman);
void foreman_executor_ended(struct foreman *foreman, const char *how);

/* Tells the daemon whether tasks can run here. */
void foreman_announce(struct foreman *foreman);

/* The link is down: stops and forgets every task. */
void foreman_drop_all(struct foreman *foreman);

#endif
