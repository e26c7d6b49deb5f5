#include "worker/executor/arena.h"

#include "proto/base.h"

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
