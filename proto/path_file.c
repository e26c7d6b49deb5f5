#include "proto/path_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/file.h"
#include "proto/path.h"

enum { MAX_TICK_NS = 20000000, COARSEST_TIMES_S = 2 };

static int64_t ns_of(struct timespec time)
{
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static int64_t age_ns(const struct stat *file)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return ns_of(now) - ns_of(file->st_ctim);
}

/* Files take their times from a clock that moves in ticks, so two writes in one tick look like one.
 * A tick is short enough to wait out, unless the file system counts whole seconds. */
static bool outlast_tick(const struct stat *file)
{
    if (file->st_ctim.tv_nsec == 0)
        return age_ns(file) > (int64_t)COARSEST_TIMES_S * 1000000000;
    while (age_ns(file) <= 0 && age_ns(file) > -MAX_TICK_NS)
        usleep(500);
    return age_ns(file) > 0;
}

/* Writes through a mapping need not touch the file's times. A lease is refused while anybody can
 * write, though only the file's owner may ask for one. */
static bool has_writer(int fd)
{
    if (fcntl(fd, F_SETLEASE, F_RDLCK) != 0)
        return errno == EAGAIN;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return false;
}

static enum status check_contents(const struct plan_array *array, int fd, uint64_t size,
                                  struct error *err)
{
    uint64_t end = array->file.offset + shape_bytes(&array->shape);
    char *header = alloc_zeroed(1, array->file.offset);
    bool same = file_read_at(fd, header, array->file.offset, 0, err) == WQ_OK &&
                hash_bytes(header, array->file.offset) == array->file.header_hash;
    free(header);
    if (!same)
        return FAIL(err, WQ_BAD_INPUT,
                    "%.200s has changed since the job was submitted, when it held %s of shape "
                    "%.200s; submit the job again",
                    array->file.path, dtype_names[array->shape.dtype],
                    shape_format(&array->shape).text);
    if (size < end)
        return FAIL(err, WQ_BAD_INPUT,
                    "%.300s is cut off: its array takes %" PRIu64 " bytes, and it has %" PRIu64,
                    array->file.path, end, size);
    return WQ_OK;
}

static enum status examine(const struct plan_array *array, struct path_file *file,
                           struct error *err)
{
    TRY(path_open_resolved(array->file.path, &file->fd, err));
    struct stat found;
    if (fstat(file->fd, &found) != 0)
        return FAIL_ERRNO(err, "examine %.300s", array->file.path);
    file->modified_ns = ns_of(found.st_mtim);
    if (outlast_tick(&found) && !has_writer(file->fd))
        snprintf(file->version, sizeof file->version, "%jx %jx %jx %" PRIx64 " %" PRIx64,
                 (uintmax_t)found.st_dev, (uintmax_t)found.st_ino, (uintmax_t)found.st_size,
                 (uint64_t)file->modified_ns, (uint64_t)ns_of(found.st_ctim));
    return check_contents(array, file->fd, (uint64_t)found.st_size, err);
}

enum status path_file_open(const struct plan_array *array, struct path_file *file,
                           struct error *err)
{
    *file = (struct path_file){.fd = -1};
    enum status status = examine(array, file, err);
    if (status != WQ_OK && file->fd >= 0) {
        close(file->fd);
        file->fd = -1;
    }
    return status;
}

enum status path_file_check(const struct plan_array *array, int fd, int64_t modified_ns,
                            struct error *err)
{
    struct stat file;
    if (fstat(fd, &file) == 0 && ns_of(file.st_mtim) == modified_ns)
        return WQ_OK;
    return FAIL(err, WQ_BAD_INPUT, "%.300s was written to while the job was reading it",
                array->file.path);
}
