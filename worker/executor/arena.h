/* Packs buffers into one block, so that those whose times do not meet share memory. */
#ifndef WARPQ_WORKER_EXECUTOR_ARENA_H
#define WARPQ_WORKER_EXECUTOR_ARENA_H

#include <stddef.h>
#include <stdint.h>

/* What cudaMalloc gives, and cuBLAS's fastest kernels want. */
#define ARENA_ALIGNMENT 256

struct buffer {
    uint64_t bytes;
    size_t first_step, last_step; /* When it is in use, as places in the itinerary. */
    uint64_t offset;
};

/* Sets the offsets, so that buffers share memory only if they share no step, and have `margin` free
 * on each side. That is a multiple of the alignment. Returns the size. */
uint64_t arena_lay_out(struct buffer *buffers, size_t count, uint64_t margin);

#endif
