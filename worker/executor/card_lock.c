#include "worker/executor/card_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "proto/base.h"

/* Two bytes of one file. Whoever waits for the card holds the gate, so later comers wait behind. */
enum { GATE, CARD };

/* The first lets short jobs drain, without holding up others for as long as a long one runs. */
enum { GATE_CLOSED_MS = 250, PATIENCE_MS = 5000 };

enum status card_lock_open(struct card_lock *lock, const struct device *device, bool shared,
                           struct error *err)
{
    *lock = (struct card_lock){.fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!shared || device->backend != BACKEND_CUDA)
        return WQ_OK;
    char *path = text_format(P_tmpdir "/warpq-%u-%s.lock", getuid(), device->gpu.uuid);
    lock->fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    enum status status = lock->fd >= 0 ? WQ_OK : FAIL_ERRNO(err, "open %s", path);
    free(path);
    return status;
}

static void set(const struct card_lock *lock, off_t byte, short type)
{
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    while (lock->fd >= 0 && fcntl(lock->fd, F_OFD_SETLKW, &range) != 0 && errno == EINTR) {
    }
}

void card_lock_share(struct card_lock *lock, bool in_gang)
{
    if (!in_gang)
        set(lock, GATE, F_WRLCK);
    pthread_mutex_lock(&lock->lock);
    lock->tasks++;
    pthread_mutex_unlock(&lock->lock);
    set(lock, CARD, F_RDLCK);
    set(lock, GATE, F_UNLCK);
}

static bool try_alone(const struct card_lock *lock, int milliseconds)
{
    struct flock range = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = CARD, .l_len = 1};
    for (; lock->fd >= 0 && fcntl(lock->fd, F_OFD_SETLK, &range) != 0; usleep(1000))
        if (milliseconds-- == 0)
            return false;
    return true;
}

enum status card_lock_take_alone(const struct card_lock *lock, struct error *err)
{
    set(lock, CARD, F_UNLCK);
    set(lock, GATE, F_WRLCK);
    bool alone = try_alone(lock, GATE_CLOSED_MS);
    set(lock, GATE, F_UNLCK);
    if (alone || try_alone(lock, PATIENCE_MS - GATE_CLOSED_MS))
        return WQ_OK;
    return FAIL(err, WQ_UNAVAILABLE, "another rank kept the shared card busy for %d s",
                PATIENCE_MS / 1000);
}

void card_lock_leave(struct card_lock *lock)
{
    pthread_mutex_lock(&lock->lock);
    if (--lock->tasks == 0)
        set(lock, CARD, F_UNLCK);
    pthread_mutex_unlock(&lock->lock);
}
