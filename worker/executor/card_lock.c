#include "worker/executor/card_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "proto/base.h"

/* Two bytes of one file. Whoever waits for the card holds the gate, so later comers wait behind. */
enum { GATE, CARD };

enum status card_lock_open(struct card_lock *lock, const struct device *device, bool shared,
                           struct error *err)
{
    lock->fd = -1;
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

static void enter(const struct card_lock *lock, short type)
{
    set(lock, GATE, F_WRLCK);
    set(lock, CARD, type);
    set(lock, GATE, F_UNLCK);
}

void card_lock_share(const struct card_lock *lock, bool in_gang)
{
    if (in_gang)
        set(lock, CARD, F_RDLCK);
    else
        enter(lock, F_RDLCK);
}

void card_lock_take_alone(const struct card_lock *lock)
{
    card_lock_leave(lock);
    enter(lock, F_WRLCK);
}

void card_lock_leave(const struct card_lock *lock)
{
    set(lock, CARD, F_UNLCK);
}
