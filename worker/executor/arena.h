/* All of a task's device memory is one block, laid out before the task starts. So a task that
 * cannot fit fails at once, and never in the middle of a collective. */
#ifndef WARPQ_WORKER_EXECUTOR_ARENA_H
#define WARPQ_WORKER_EXECUTOR_ARENA_H

#include <stdbool.h>

#include "kernels/device.h"

/* What cudaMalloc gives, and cuBLAS's fastest kernels want. */
#define ARENA_ALIGNMENT 256

struct buffer {
    uint64_t bytes;
    size_t first_step, last_step; /* When it is in use. */
    uint64_t offset;
};

/* Sets the offsets, so that buffers share memory only if they share no step, and have `margin` free
 * on each side. That is a multiple of the alignment. Returns the size. */
uint64_t arena_lay_out(struct buffer *buffers, size_t count, uint64_t margin);

struct arena {
    struct device *device;
    uint64_t limit_bytes;
    uint64_t bytes_held_beside; /* Of the limit, by the rank's other executor. */
    char *memory;
    uint64_t bytes;
};

/* What the memory held is lost. */
enum status arena_reserve(struct arena *arena, uint64_t bytes, struct error *err);

/* Whether an arena that holds this much may well leave another process on the device short. */
bool arena_crowds_device(struct device *device, uint64_t bytes);

/* Keeps a small block for the next task, and gives a large one back. */
void arena_trim(struct arena *arena);
void arena_release(struct arena *arena);

#endif
