/* Lets one of the ranks that share a card have it to itself. A task holds the lock with others
 * while it runs. It asks for it alone only after its last collective, so no gang can deadlock. */
#ifndef WARPQ_WORKER_EXECUTOR_CARD_LOCK_H
#define WARPQ_WORKER_EXECUTOR_CARD_LOCK_H

#include <pthread.h>

#include "kernels/device.h"

struct card_lock {
    int fd; /* -1 where the card is not shared; then the calls below do nothing. */
    pthread_mutex_t lock;
    int tasks; /* That hold it. */
};

enum status card_lock_open(struct card_lock *lock, const struct device *device, bool shared,
                           struct error *err);

/* A member of a gang does not queue behind one that waits to be alone: that one may be waiting for
 * another member, which is waiting for this one. */
void card_lock_share(struct card_lock *lock, bool in_gang);

/* WQ_UNAVAILABLE if the others do not leave in time: one of them may be running an endless kernel.
 */
enum status card_lock_take_alone(const struct card_lock *lock, struct error *err);

/* Once for each share, on any thread. */
void card_lock_leave(struct card_lock *lock);

#endif
