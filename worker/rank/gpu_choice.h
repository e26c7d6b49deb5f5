/* Gives each rank of a pool a GPU of its own, wherever that can be done. Launchers show a rank all
 * of a node's cards, one, or some, in any order and numbered anew, so only UUIDs are compared. */
#ifndef WARPQ_WORKER_RANK_GPU_CHOICE_H
#define WARPQ_WORKER_RANK_GPU_CHOICE_H

#include "kernels/device.h"

/* What one rank sees. */
struct gpu_view {
    int local_rank;
    int count;
    uint64_t gpus[GPU_MAX_VISIBLE]; /* Hashes of their UUIDs, in CUDA's order. */
};

/* The index in `views[rank].gpus` that is that rank's, or -1 if it sees none. A rank has the card
 * that its local rank numbers, modulo their count, unless another needs it. If there are too few,
 * it shares that one. */
int gpu_choose(const struct gpu_view *views, int rank_count, int rank);

#endif
