#include "worker/rank/departure.h"

#include <math.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "proto/base.h"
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

/* mpirun ends at a second SIGTERM without a word to its ranks. The kernel tells us instead, but
 * does so too when only the thread that forked us ends. */
static void on_signal(uv_signal_t *handle, int number)
{
    struct departure *departure = handle->data;
    pid_t launcher = departure->pool->launcher;
    if (number != SIGRTMIN)
        departure_begin(departure, number == SIGINT ? "got SIGINT" : "got SIGTERM", false);
    else if (launcher && getppid() != launcher)
        departure_begin(departure, "its launcher has gone", false);
}

void departure_heed_signals(struct departure *departure)
{
    const int numbers[COUNT_OF(departure->signals)] = {SIGINT, SIGTERM, SIGRTMIN};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        uv_signal_init(departure->timer.loop, &departure->signals[i]);
        departure->signals[i].data = departure;
        uv_signal_start(&departure->signals[i], on_signal, numbers[i]);
    }
    prctl(PR_SET_PDEATHSIG, SIGRTMIN);
    raise(SIGRTMIN); /* It may have gone already. */
}

void departure_link_down(struct departure *departure)
{
    if (departure->stage == DEPARTURE_DRAINING)
        close_down(&departure->timer);
}
