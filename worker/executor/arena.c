#include "worker/executor/arena.h"

#include <inttypes.h>

#include "proto/base.h"

#define MIN_BYTES MIB(2)
#define KEPT_BYTES MIB(256)

static uint64_t end_of(const struct buffer *buffer, uint64_t margin)
{
    return buffer->offset + round_up_u64(buffer->bytes + margin, ARENA_ALIGNMENT);
}

static bool collide(const struct buffer *a, const struct buffer *b, uint64_t margin)
{
    return a->first_step <= b->last_step && b->first_step <= a->last_step &&
           a->offset < end_of(b, margin) && b->offset < end_of(a, margin);
}

uint64_t arena_lay_out(struct buffer *buffers, size_t count, uint64_t margin)
{
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        buffers[i].offset = margin;
        for (bool moved = true; moved;) {
            moved = false;
            for (size_t placed = 0; placed < i; placed++) {
                if (collide(&buffers[i], &buffers[placed], margin)) {
                    buffers[i].offset = end_of(&buffers[placed], margin);
                    moved = true;
                }
            }
        }
        total = max_u64(total, end_of(&buffers[i], margin));
    }
    return total;
}

void arena_release(struct arena *arena)
{
    if (arena->memory)
        arena->device->ops->release(arena->device, arena->memory);
    arena->memory = NULL;
    arena->bytes = 0;
}

static enum status refuse(uint64_t bytes, uint64_t available, const char *why, struct error *err)
{
    return FAIL(err, WQ_OUT_OF_MEMORY,
                "the job needs %" PRIu64 " bytes of device memory on this rank, and %" PRIu64
                " are %s; more gpus would share the rows",
                bytes, available, why);
}

enum status arena_reserve(struct arena *arena, uint64_t bytes, struct error *err)
{
    struct device *device = arena->device;
    uint64_t allowed = arena->limit_bytes - min_u64(arena->limit_bytes, arena->bytes_held_beside);
    if (bytes > allowed)
        return refuse(bytes, allowed, "allowed by --device-memory", err);
    if (arena->memory && bytes <= arena->bytes)
        return WQ_OK;
    arena_release(arena);
    uint64_t free_bytes = device->ops->free_bytes(device);
    if (bytes > free_bytes)
        return refuse(bytes, free_bytes, "free", err);
    void *memory = NULL;
    TRY(device->ops->alloc(device, max_u64(bytes, MIN_BYTES), &memory, err));
    arena->memory = memory;
    arena->bytes = max_u64(bytes, MIN_BYTES);
    return WQ_OK;
}

bool arena_crowds_device(struct device *device, uint64_t bytes)
{
    return bytes > KEPT_BYTES && bytes > device->ops->free_bytes(device) / 8;
}

void arena_trim(struct arena *arena)
{
    if (arena->bytes > KEPT_BYTES)
        arena_release(arena);
}
