/* Decides when the whole pool has been idle for long enough to end. The daemon knows, and is asked.
 * A rank that cannot reach it has no job either, and asks the other ranks: any that still has its
 * link, or lost it only lately, says stay. */
#ifndef WARPQ_WORKER_RANK_IDLE_WATCH_H
#define WARPQ_WORKER_RANK_IDLE_WATCH_H

#include "worker/options.h"
#include "worker/rank/roll_call.h"
#include "worker/rank/uplink.h"

struct idle_watch {
    /* Set these, then open it. */
    const struct worker_options *options;
    struct uplink *uplink;
    void (*on_over)(struct idle_watch *, const char *why); /* Once, and on every rank. */

    struct roll_call roll;
    uv_timer_t timer;
    bool degraded;  /* By the daemon's last answer, the pool is short of a rank. */
    int unanswered; /* Calls of the roll in a row. */
    bool would_go, over;
};

/* Every rank calls it, before `pool_agree`. */
enum status idle_watch_open(struct idle_watch *watch, const struct pool *pool, struct error *err);

/* Call when the rank first dials, and whenever its link comes up or goes down. */
void idle_watch_restart(struct idle_watch *watch);

/* Whether the daemon's message was for it. */
bool idle_watch_hear(struct idle_watch *watch, const struct message *message);

#endif
