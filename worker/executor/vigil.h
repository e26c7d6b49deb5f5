/* How the executor's threads wait: for another thread, which rings a bell, or for the device, which
 * rings nothing and has to be looked at.
 *
 *     for (struct vigil vigil = vigil_begin(bell); !condition;)
 *         vigil_pause(&vigil);
 */
#ifndef WARPQ_WORKER_EXECUTOR_VIGIL_H
#define WARPQ_WORKER_EXECUTOR_VIGIL_H

#include <pthread.h>

#include "kernels/device.h"
#include "worker/executor/fate.h"

struct bell {
    pthread_mutex_t lock;
    pthread_cond_t rung;
    atomic_uint rings;
};

#define BELL_INITIALIZER ((struct bell){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0})

/* After the change that somebody may be waiting for. */
void bell_ring(struct bell *bell);

struct vigil {
    struct bell *bell;
    unsigned rings; /* When the condition was last looked at. */
    uint64_t since_ns, spin_until_ns;
};

/* The second does not linger, for a wait in which other threads need the cores. */
struct vigil vigil_begin(struct bell *bell);
struct vigil vigil_begin_asleep(struct bell *bell);

/* Until the bell rings. The second is false if `timeout_ms` passed first. */
void vigil_pause(struct vigil *vigil);
bool vigil_pause_at_most(struct vigil *vigil, uint64_t timeout_ms);

/* Until the bell rings or the device is worth another look. Fails if the device is broken. */
enum status vigil_watch(struct vigil *vigil, struct device *device, struct error *err);

/* Until the queue reaches the mark, or the task is stopped. */
enum status vigil_await_mark(struct bell *bell, struct device *device, uint64_t mark,
                             const struct fate *fate, struct error *err);

#endif
