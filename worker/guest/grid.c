#include "worker/guest/grid.h"

#include <inttypes.h>
#include <string.h>

#include "proto/base.h"
#include "proto/json.h"

/* The card holds `count` pieces of a grid at once: single blocks, or clusters of them. */
struct room {
    uint64_t piece[3];
    uint64_t count;
    char how[64];
};

static enum status room_for_blocks(const struct launcher *launcher, struct room *room,
                                   struct error *err)
{
    const struct user_kernel *user = launcher->user;
    int per_sm = 0;
    int multiprocessors = launcher->device->gpu.multiprocessors;
    TRY(from_launch(cuda_driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(
                        &per_sm, launcher->function, (int)extents_product(user->block),
                        (size_t)user->shared_bytes),
                    "size a cooperative launch", err));
    *room = (struct room){{1, 1, 1}, .count = (uint64_t)per_sm * (uint64_t)multiprocessors};
    snprintf(room->how, sizeof room->how, "%d on each of %d multiprocessors", per_sm,
             multiprocessors);
    return WQ_OK;
}

static enum status room_for_clusters(const struct launcher *launcher, struct room *room,
                                     struct error *err)
{
    const struct user_kernel *user = launcher->user;
    const json_t *kernel = launcher->program->kernel;
    uint64_t *piece = room->piece;
    uint64_t blocks = program_extents(kernel, "cluster", piece);
    CUlaunchConfig one = {(unsigned)piece[0],
                          (unsigned)piece[1],
                          (unsigned)piece[2],
                          (unsigned)user->block[0],
                          (unsigned)user->block[1],
                          (unsigned)user->block[2],
                          .sharedMemBytes = (unsigned)user->shared_bytes};
    int clusters = 0;
    CUresult result = cuda_driver.cuOccupancyMaxActiveClusters(&clusters, launcher->function, &one);
    if (result != CUDA_ERROR_INVALID_CLUSTER_SIZE)
        TRY(from_launch(result, "size a launch of clusters", err));
    if (clusters == 0)
        return FAIL(err, WQ_BAD_LAUNCH,
                    "this card has no room for a cluster of %" PRIu64
                    " such blocks; a whole card with clusters takes %d",
                    blocks, PORTABLE_CLUSTER_BLOCKS);
    room->count = (uint64_t)clusters;
    snprintf(room->how, sizeof room->how, "%d clusters of %" PRIu64 " blocks", clusters, blocks);
    if (json_member(kernel, "grid_counts_clusters"))
        piece[0] = piece[1] = piece[2] = 1;
    return WQ_OK;
}

enum status grid_choose(struct launcher *launcher, struct error *err)
{
    const struct user_kernel *user = launcher->user;
    uint64_t *grid = memcpy(launcher->grid, user->grid, sizeof launcher->grid);
    struct room room = {0};
    if (json_member(launcher->program->kernel, "cluster"))
        TRY(room_for_clusters(launcher, &room, err));
    else if (user->cooperative)
        TRY(room_for_blocks(launcher, &room, err));
    if (!user->cooperative)
        return WQ_OK;

    if (!user->has_grid) {
        memcpy(grid, room.piece, sizeof room.piece);
        grid[0] *= max_u64(room.count, 1);
    }
    uint64_t most = room.count * extents_product(room.piece);
    if (extents_product(grid) > most)
        return FAIL(err, WQ_BAD_LAUNCH,
                    "a cooperative grid must be on the card all at once: it has %" PRIu64
                    " blocks, and at most %" PRIu64
                    " fit (%s); without 'grid' or 'threads' it takes that many",
                    extents_product(grid), most, room.how);
    return WQ_OK;
}
