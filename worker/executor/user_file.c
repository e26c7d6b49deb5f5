#include "worker/executor/user_file.h"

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

enum status user_file_open(const struct plan_array *array, struct array_io *io, char *version,
                           size_t version_size, struct error *err)
{
    int fd = -1;
    enum status status = path_open_resolved(array->file.path, &fd, err);
    if (fd >= 0)
        array_io_adopt(io, fd, array->file.offset);
    TRY(status);
    struct stat file;
    if (fstat(fd, &file) != 0)
        return FAIL_ERRNO(err, "examine %.300s", array->file.path);
    io->modified_ns = ns_of(file.st_mtim);
    if (outlast_tick(&file) && !has_writer(fd))
        snprintf(version, version_size, "%jx %jx %jx %" PRIx64 " %" PRIx64, (uintmax_t)file.st_dev,
                 (uintmax_t)file.st_ino, (uintmax_t)file.st_size, (uint64_t)io->modified_ns,
                 (uint64_t)ns_of(file.st_ctim));
    return check_contents(array, fd, (uint64_t)file.st_size, err);
}

enum status user_file_check(const struct plan_array *array, const struct array_io *io,
                            struct error *err)
{
    struct stat file;
    if (fstat(io->fd, &file) == 0 && ns_of(file.st_mtim) == io->modified_ns)
        return WQ_OK;
    return FAIL(err, WQ_BAD_INPUT, "%.300s was written to while the job was reading it",
                array->file.path);
}
