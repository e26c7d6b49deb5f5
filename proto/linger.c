#include "proto/linger.h"

#include <sched.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "proto/process.h"

enum { LINGER_NS = 3000000, MIN_CORES = 8 };

static uint64_t linger_ns;

static void count_cores(void)
{
    if (process_cores() >= MIN_CORES)
        linger_ns = LINGER_NS;
}

uint64_t linger_deadline(void)
{
    static uv_once_t once = UV_ONCE_INIT;
    uv_once(&once, count_cores);
    return clock_steady_ns() + linger_ns;
}

bool linger_on(uint64_t deadline_ns)
{
    if (clock_steady_ns() >= deadline_ns)
        return false;
    sched_yield();
    return true;
}

static void on_idle(uv_idle_t *idle)
{
    if (!linger_on(CONTAINER_OF(idle, struct loop_linger, idle)->deadline_ns))
        uv_idle_stop(idle);
}

void loop_linger_init(struct loop_linger *linger, uv_loop_t *loop)
{
    uv_idle_init(loop, &linger->idle);
}

void loop_linger_renew(struct loop_linger *linger)
{
    linger->deadline_ns = linger_deadline();
    uv_idle_start(&linger->idle, on_idle);
}
