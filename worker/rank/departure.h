/* A rank's orderly end. First it drains: the daemon sends nothing more, and closes the link once
 * the running jobs have ended; after --drain-for, the rank does, and those jobs go back to the
 * queue uncharged. Then its children are given a while to exit, so that tools inside them can
 * report. */
#ifndef WARPQ_WORKER_RANK_DEPARTURE_H
#define WARPQ_WORKER_RANK_DEPARTURE_H

#include "worker/comm/mpi_pool.h"
#include "worker/rank/foreman.h"

struct departure {
    struct foreman *foreman;
    const struct pool *pool;
    enum { DEPARTURE_NONE, DEPARTURE_DRAINING, DEPARTURE_CLOSING } stage;
    bool together; /* If the pool is in MPI, its other ranks are leaving too. */
    uint64_t close_by_ms;
    uv_timer_t timer;
    uv_signal_t signals[3];
};

void departure_init(struct departure *departure, struct foreman *foreman, const struct pool *pool);

/* From now on SIGTERM, SIGINT and the launcher's death begin it. Until the pool has agreed, a rank
 * has no job and may be deaf inside MPI, so there a signal is left to end it. */
void departure_heed_signals(struct departure *departure);

/* It ends the process in due course. Harmless when repeated. */
void departure_begin(struct departure *departure, const char *why, bool together);

void departure_link_down(struct departure *departure);

#endif
