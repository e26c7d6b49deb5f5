#include "server/store/reserve.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "server/store/sql.h"

#define RESERVE_FILE "reserve"
#define MOST_BYTES MIB(16)
#define LEAST_BYTES KIB(256)
#define UNKNOWN_BYTES ((uint64_t)1 << 62)

/* On a network file system a look at the disk is a round trip, which not every job can pay for. */
enum { SHARE_OF_DISK = 16, FILL_STEPS = 64, LOOK_EVERY_NS = 20 * 1000 * 1000 };

struct disk {
    uint64_t free_bytes, reserve_bytes;
};

/* Some file systems give no figures. They are taken to have room, until a write fails. */
static struct disk disk_from(int result, const struct statvfs *figures)
{
    if (result != 0 || figures->f_blocks == 0)
        return (struct disk){UNKNOWN_BYTES, MOST_BYTES};
    uint64_t share = (uint64_t)figures->f_blocks * figures->f_frsize / SHARE_OF_DISK;
    return (struct disk){(uint64_t)figures->f_bavail * figures->f_frsize,
                         min_u64(MOST_BYTES, round_up_u64(share, LEAST_BYTES))};
}

static struct disk disk_of(const struct reserve *reserve)
{
    struct statvfs figures;
    return disk_from(fstatvfs(reserve->fd, &figures), &figures);
}

enum status reserve_open(struct reserve *reserve, const char *folder, struct error *err)
{
    char *path = text_format("%s/" RESERVE_FILE, folder);
    reserve->fd = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    enum status status = reserve->fd >= 0 ? WQ_OK : FAIL_ERRNO(err, "open %s", path);
    free(path);
    TRY(status);
    reserve->size = disk_of(reserve).reserve_bytes;
    return WQ_OK;
}

void reserve_close(struct reserve *reserve)
{
    if (reserve->size)
        close(reserve->fd);
}

bool reserve_fill(struct database *database)
{
    struct reserve *reserve = &database->reserve;
    uint64_t step = reserve->size / FILL_STEPS;
    for (; reserve->held < reserve->size; reserve->held += step) {
        reserve->looked_ns = 0;
        int result = posix_fallocate(reserve->fd, (off_t)reserve->held, (off_t)step);
        /* A limit on the size of each file says nothing about the disk. */
        if (result != 0)
            return result == EFBIG;
    }
    return true;
}

bool reserve_give_up(struct reserve *reserve, bool frees)
{
    uint64_t kept = frees ? 0 : reserve->size / 4;
    reserve->looked_ns = 0;
    if (reserve->is_off_limits || reserve->held <= kept || ftruncate(reserve->fd, (off_t)kept) != 0)
        return false;
    reserve->held = kept;
    return true;
}

static enum status refuse(uint64_t bytes, uint64_t free_bytes, uint64_t floor, struct error *err)
{
    return FAIL(err, WQ_DISK_FULL,
                "the state folder's disk is full: %" PRIu64 " bytes are free, %" PRIu64
                " must stay so, and this needs %" PRIu64 " more",
                free_bytes, floor, bytes);
}

/* A refusal never rests on an old look, so it ends as soon as there is room. */
static enum status admit(struct database *database, uint64_t bytes, uint64_t floor,
                         uint64_t borrowed, struct error *err)
{
    struct reserve *reserve = &database->reserve;
    uint64_t now_ns = clock_steady_ns();
    if (now_ns - reserve->looked_ns > LOOK_EVERY_NS || reserve->free_bytes < floor + bytes) {
        reserve->free_bytes = disk_of(reserve).free_bytes;
        reserve->looked_ns = now_ns;
    }
    uint64_t spare = 0;
    if (reserve->free_bytes + borrowed < floor + bytes)
        TRY(database_spare_bytes(database, &spare, err));
    if (reserve->free_bytes + borrowed + spare < floor + bytes)
        return refuse(bytes, reserve->free_bytes, floor - min_u64(floor, borrowed), err);
    reserve->free_bytes -= min_u64(bytes, reserve->free_bytes);
    return WQ_OK;
}

enum status reserve_admit_new(struct database *database, uint64_t bytes, struct error *err)
{
    struct reserve *reserve = &database->reserve;
    reserve->is_off_limits = true;
    if (!reserve_fill(database))
        return refuse(bytes, 0, reserve->size, err);
    return admit(database, bytes, reserve->size, 0, err);
}

enum status reserve_admit_results(struct database *database, uint64_t bytes, struct error *err)
{
    struct reserve *reserve = &database->reserve;
    enum status status = admit(database, bytes, reserve->size / 4 * 3, reserve->held, err);
    reserve->is_off_limits |= status != WQ_OK;
    return status;
}

enum status reserve_admit_file(const char *folder, uint64_t bytes, struct error *err)
{
    struct statvfs figures;
    struct disk disk = disk_from(statvfs(folder, &figures), &figures);
    if (disk.free_bytes < disk.reserve_bytes || disk.free_bytes - disk.reserve_bytes < bytes)
        return refuse(bytes, disk.free_bytes, disk.reserve_bytes, err);
    return WQ_OK;
}

double reserve_free_bytes(const struct database *database)
{
    uint64_t bytes = disk_of(&database->reserve).free_bytes;
    return bytes == UNKNOWN_BYTES ? NAN : (double)bytes;
}
