/* Whether a task has been stopped, and why. Any thread may stop it; the first reason stands. */
#ifndef WARPQ_WORKER_EXECUTOR_FATE_H
#define WARPQ_WORKER_EXECUTOR_FATE_H

#include <stdatomic.h>

#include "proto/error.h"

/* It starts zeroed. */
struct fate {
    atomic_bool claimed, stopped;
    struct error error;
};

static inline void fate_stop(struct fate *fate, const struct error *why)
{
    if (!atomic_exchange(&fate->claimed, true)) {
        fate->error = *why;
        fate->stopped = true;
    }
    while (!fate->stopped) {
    }
}

static inline enum status fate_check(const struct fate *fate, struct error *err)
{
    if (!fate->stopped)
        return WQ_OK;
    *err = fate->error;
    return error_status(err);
}

#endif
