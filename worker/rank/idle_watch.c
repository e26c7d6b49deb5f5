#include "worker/rank/idle_watch.h"

#include <math.h>

#include "proto/base.h"
#include "proto/json.h"

/* Two seconds of silence from all, which outlasts a few lost datagrams and a busy host. */
enum { ROLL_PERIOD_MS = 250, ROLL_CALLS = 8 };

static void on_timer(uv_timer_t *timer);

static void wake_after(struct idle_watch *watch, double seconds)
{
    uv_timer_stop(&watch->timer);
    if (isfinite(seconds) && !watch->over)
        uv_timer_start(&watch->timer, on_timer, (uint64_t)ceil(1e3 * fmax(seconds, 0)), 0);
}

static void end_pool(struct idle_watch *watch, const char *why)
{
    if (watch->over)
        return;
    watch->over = true;
    uv_timer_stop(&watch->timer);
    roll_call_tell_all(&watch->roll, ROLL_GO);
    roll_call_wake_neighbours(&watch->roll);
    watch->on_over(watch, why);
}

static double limit_s(const struct idle_watch *watch)
{
    return fmin(watch->options->idle_exit_s,
                watch->degraded ? watch->options->degraded_exit_s : INFINITY);
}

static void call_roll(struct idle_watch *watch)
{
    watch->would_go = true;
    if (!watch->roll.listens || watch->unanswered++ == ROLL_CALLS) {
        end_pool(watch, "the pool has been without its daemon for the time of --idle-exit");
        return;
    }
    roll_call_tell_all(&watch->roll, ROLL_MAY_WE_GO);
    wake_after(watch, 1e-3 * ROLL_PERIOD_MS);
}

static void on_timer(uv_timer_t *timer)
{
    struct idle_watch *watch = timer->data;
    double seconds = limit_s(watch);
    if (watch->uplink->up)
        uplink_send(watch->uplink,
                    json_pack("{s:s, s:o*}", "type", "idle", "limit_s",
                              isfinite(seconds) ? json_real(seconds) : NULL),
                    NULL, 0);
    else
        call_roll(watch);
}

static void on_word(struct roll_call *roll, int rank, enum roll_word word)
{
    struct idle_watch *watch = CONTAINER_OF(roll, struct idle_watch, roll);
    if (word == ROLL_GO)
        end_pool(watch, "the rest of the pool is ending");
    else if (word == ROLL_STAY)
        watch->unanswered = 0;
    else if (!watch->would_go && !watch->over)
        roll_call_tell(roll, rank, ROLL_STAY);
}

enum status idle_watch_open(struct idle_watch *watch, const struct pool *pool, struct error *err)
{
    const struct worker_options *options = watch->options;
    uv_timer_init(watch->uplink->loop, &watch->timer);
    watch->timer.data = watch;
    watch->roll.on_word = on_word;
    return roll_call_open(&watch->roll, watch->uplink->loop, pool,
                          isfinite(fmin(options->idle_exit_s, options->degraded_exit_s)), err);
}

void idle_watch_restart(struct idle_watch *watch)
{
    const struct worker_options *options = watch->options;
    watch->would_go = watch->degraded = false;
    watch->unanswered = 0;
    wake_after(watch,
               fmin(options->idle_exit_s, watch->uplink->up ? options->degraded_exit_s : INFINITY));
}

/* A missing rank has the whole of --degraded-exit to come back. */
static void hear_stay(struct idle_watch *watch, const json_t *stay)
{
    bool was_degraded = watch->degraded;
    watch->degraded = json_integer_at(stay, "ranks") < watch->roll.pool->size;
    double seconds = was_degraded ? limit_s(watch) : watch->options->idle_exit_s;
    wake_after(watch,
               fmin(seconds - json_number_at(stay, "idle_s"), watch->options->degraded_exit_s));
}

bool idle_watch_hear(struct idle_watch *watch, const struct message *message)
{
    if (message_is(message, "stay"))
        hear_stay(watch, message->head);
    else if (message_is(message, "retire"))
        end_pool(watch, json_text_at(message->head, "why"));
    else
        return false;
    return true;
}
