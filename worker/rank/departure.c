#include "worker/rank/departure.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "proto/log.h"

enum { CLOSE_POLL_MS = 10, CLOSE_GRACE_MS = 10000, POOL_PATIENCE_S = 5 };

static void await_children(uv_timer_t *timer)
{
    const struct departure *departure = timer->data;
    struct child *executor = departure->foreman->executor;
    if ((executor->pid || departure->foreman->guest.child.pid) &&
        uv_now(timer->loop) < departure->close_by_ms)
        return;
    child_kill(executor);
    if (departure->together)
        pool_exit(departure->pool, POOL_PATIENCE_S + (unsigned)ceil(executor->options->drain_s));
    _exit(EXIT_SUCCESS);
}

static void close_down(uv_timer_t *timer)
{
    struct departure *departure = timer->data;
    struct foreman *foreman = departure->foreman;
    departure->stage = DEPARTURE_CLOSING;
    uplink_hang_up(foreman->uplink);
    foreman_drop_all(foreman);
    child_send(foreman->executor, message_head("quit", NULL), NULL, 0);
    guest_dismiss(&foreman->guest);
    departure->close_by_ms = uv_now(timer->loop) + CLOSE_GRACE_MS;
    uv_timer_start(timer, await_children, CLOSE_POLL_MS, CLOSE_POLL_MS);
}

void departure_init(struct departure *departure, struct foreman *foreman, const struct pool *pool)
{
    *departure = (struct departure){.foreman = foreman, .pool = pool};
    uv_timer_init(foreman->executor->loop, &departure->timer);
    departure->timer.data = departure;
}

void departure_begin(struct departure *departure, const char *why, bool together)
{
    struct uplink *uplink = departure->foreman->uplink;
    /* Ranks that MPI binds would be killed by their launcher, so the daemon has them drain too. */
    departure->together |= together || uplink->up || departure->pool->size == 1;
    if (departure->stage != DEPARTURE_NONE)
        return;
    log_info("leaving: %s", why);
    departure->stage = DEPARTURE_DRAINING;
    uplink_part(uplink, departure->pool->in_mpi);
    double drain_s = uplink->up ? departure->foreman->executor->options->drain_s : 0;
    uv_timer_start(&departure->timer, close_down, (uint64_t)(1e3 * drain_s), 0);
}

void departure_link_down(struct departure *departure)
{
    if (departure->stage == DEPARTURE_DRAINING)
        close_down(&departure->timer);
}
