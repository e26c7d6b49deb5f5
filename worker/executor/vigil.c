#include "worker/executor/vigil.h"

#include <time.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "proto/linger.h"

/* A nap is a small share of the wait so far, so a kernel's end is seen little later than it came.
 */
enum { NAP_SHARE = 64, MIN_NAP_NS = 20000, MAX_NAP_NS = 1000000 };

void bell_ring(struct bell *bell)
{
    pthread_mutex_lock(&bell->lock);
    bell->rings++;
    pthread_mutex_unlock(&bell->lock);
    pthread_cond_broadcast(&bell->rung);
}

struct vigil vigil_begin_asleep(struct bell *bell)
{
    return (struct vigil){.bell = bell, .rings = bell->rings, .since_ns = clock_steady_ns()};
}

struct vigil vigil_begin(struct bell *bell)
{
    struct vigil vigil = vigil_begin_asleep(bell);
    vigil.spin_until_ns = linger_deadline();
    return vigil;
}

static bool sleep_until(struct vigil *vigil, uint64_t deadline_ns)
{
    struct bell *bell = vigil->bell;
    struct timespec deadline = {(time_t)(deadline_ns / 1000000000),
                                (long)(deadline_ns % 1000000000)};
    if (bell->rings == vigil->rings) {
        pthread_mutex_lock(&bell->lock);
        while (bell->rings == vigil->rings &&
               pthread_cond_clockwait(&bell->rung, &bell->lock, CLOCK_MONOTONIC, &deadline) == 0) {
        }
        pthread_mutex_unlock(&bell->lock);
    }
    unsigned before = vigil->rings;
    vigil->rings = bell->rings;
    return vigil->rings != before;
}

bool vigil_pause_at_most(struct vigil *vigil, uint64_t timeout_ms)
{
    while (vigil->bell->rings == vigil->rings && linger_on(vigil->spin_until_ns)) {
    }
    return sleep_until(vigil, clock_steady_ns() + timeout_ms * 1000000);
}

void vigil_pause(struct vigil *vigil)
{
    vigil_pause_at_most(vigil, UINT32_MAX);
}

enum status vigil_watch(struct vigil *vigil, struct device *device, struct error *err)
{
    if (linger_on(vigil->spin_until_ns)) {
        vigil->rings = vigil->bell->rings;
        return WQ_OK;
    }
    uint64_t now_ns = clock_steady_ns();
    uint64_t nap_ns = max_u64(MIN_NAP_NS, (now_ns - vigil->since_ns) / NAP_SHARE);
    sleep_until(vigil, now_ns + min_u64(nap_ns, MAX_NAP_NS));
    return device->ops->queue_check(device, err);
}

enum status vigil_await_mark(struct bell *bell, struct device *device, uint64_t mark,
                             const struct fate *fate, struct error *err)
{
    if (device->ops->queue_reached(device, mark))
        return WQ_OK;
    for (struct vigil vigil = vigil_begin(bell); !device->ops->queue_reached(device, mark);) {
        TRY(fate_check(fate, err));
        TRY(vigil_watch(&vigil, device, err));
    }
    return WQ_OK;
}
