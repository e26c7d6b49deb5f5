#include "worker/guest/fit.h"

#include <inttypes.h>
#include <string.h>

#include "proto/base.h"
#include "proto/json.h"

static enum status check_extents(const char *what, const uint64_t extents[3],
                                 const uint64_t limits[3], const char *unit, struct error *err)
{
    for (int d = 0; d < 3; d++)
        if (extents[d] > limits[d])
            return FAIL(err, WQ_BAD_LAUNCH,
                        "the %s has %" PRIu64 " %s along %c, and at most %" PRIu64 " fit", what,
                        extents[d], unit, "xyz"[d], limits[d]);
    return WQ_OK;
}

static enum status check_declared_bounds(const json_t *kernel, const struct user_kernel *user,
                                         uint64_t threads, struct error *err)
{
    uint64_t block[3];
    uint64_t bound = program_extents(kernel, "max_block", block);
    if (bound > 0 && threads > bound)
        return FAIL(err, WQ_BAD_LAUNCH,
                    "the %sblock has %" PRIu64
                    " threads, and the kernel's __launch_bounds__ allow at most %" PRIu64,
                    user->given.block ? "" : "default ", threads, bound);
    if (program_extents(kernel, "required_block", block) > 0 &&
        memcmp(block, user->block, sizeof block) != 0)
        return FAIL(err, WQ_BAD_LAUNCH,
                    "the kernel requires a block of exactly [%" PRIu64 ", %" PRIu64 ", %" PRIu64
                    "]",
                    block[0], block[1], block[2]);
    return WQ_OK;
}

static enum status check_clusters(const json_t *kernel, const struct user_kernel *user,
                                  struct error *err)
{
    uint64_t cluster[3];
    if (program_extents(kernel, "cluster", cluster) == 0)
        return json_member(kernel, "needs_cluster")
                   ? FAIL(err, WQ_BAD_LAUNCH,
                          "the kernel leaves its cluster's size to the launch, which has no "
                          "parameter for it; write it as in __cluster_dims__(2, 1, 1)")
                   : WQ_OK;
    for (int d = 0; d < 3 && !json_member(kernel, "grid_counts_clusters"); d++)
        if (user->grid[d] % cluster[d] != 0)
            return FAIL(err, WQ_BAD_LAUNCH,
                        "the grid has %" PRIu64
                        " blocks along %c, where the kernel's clusters have "
                        "%" PRIu64 " each; a multiple of that fits, such as %" PRIu64,
                        user->grid[d], "xyz"[d], cluster[d],
                        divide_up(user->grid[d], cluster[d]) * cluster[d]);
    return WQ_OK;
}

static enum status check_resources(const struct arch *arch, struct demand demand,
                                   int64_t dynamic_bytes, struct error *err)
{
    int most_threads = BLOCK_MAX_THREADS;
    while (most_threads > WARP_THREADS &&
           arch_occupancy(arch, (struct demand){most_threads, demand.registers, 0}).blocks_per_sm ==
               0)
        most_threads -= WARP_THREADS;
    if (demand.threads > most_threads)
        return FAIL(err, WQ_BAD_LAUNCH,
                    "%d threads of %d registers each exceed the %d registers of a block on %s; at "
                    "most %d threads fit, or __launch_bounds__(%d) makes the compiler use fewer",
                    demand.threads, demand.registers, 1024 * arch->registers_per_block_k,
                    arch->name, most_threads, demand.threads);
    int most_bytes = 1024 * arch->shared_per_block_kib;
    if (demand.shared_bytes > most_bytes)
        return FAIL(err, WQ_BAD_LAUNCH,
                    "a block needs %d bytes of shared memory, and %s has at most %d; beside the "
                    "kernel's own, 'shared_bytes' may be up to %" PRId64,
                    demand.shared_bytes, arch->name, most_bytes,
                    most_bytes - (demand.shared_bytes - dynamic_bytes));
    return WQ_OK;
}

enum status fit_check(const struct program *program, const struct user_kernel *user,
                      struct error *err)
{
    uint64_t threads = extents_product(user->block);
    TRY(check_declared_bounds(program->kernel, user, threads, err));
    if (threads > BLOCK_MAX_THREADS)
        return FAIL(err, WQ_BAD_LAUNCH, "the block has %" PRIu64 " threads, and at most %d fit",
                    threads, BLOCK_MAX_THREADS);
    TRY(check_extents("block", user->block, (const uint64_t[]){1024, 1024, 64}, "threads", err));
    TRY(check_extents("grid", user->grid, (const uint64_t[]){INT32_MAX, 65535, 65535}, "blocks",
                      err));
    TRY(check_clusters(program->kernel, user, err));
    if (!program->arch)
        return WQ_OK;
    return check_resources(program->arch, program_demand(program->kernel, user, threads),
                           user->shared_bytes, err);
}
