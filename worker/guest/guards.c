#include "worker/guest/guards.h"

#include <inttypes.h>
#include <stdlib.h>

#include "proto/base.h"

/* Of the spare memory after the last array. Filling and reading this much takes some 20 us. */
#define MAX_TAIL_BYTES MIB(16)

static int compare_offsets(const void *left, const void *right)
{
    const struct buffer *a = left;
    const struct buffer *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* Each has a pattern of its own, or a copy from beyond one array to beyond another would not show.
 * As floats they are huge, which makes a stray read show in the result. */
static void add_guard(struct guards *guards, char *start, const char *end)
{
    uint8_t pattern = (uint8_t)(0xfe - guards->count % 32);
    *APPEND(guards->items, guards->count) = (struct guard){start, (uint64_t)(end - start), pattern};
}

static const char *place_of(const struct launcher *launcher, int array)
{
    const char *copy = array < launcher->user->input_count ? launcher->copies[array] : NULL;
    return copy ? copy : launcher->arrays[array];
}

/* A piece may be shorter than the memory that the kernel has to itself. */
static uint64_t bytes_in_use(const struct launcher *launcher, const char *start, uint64_t bytes)
{
    const struct user_kernel *user = launcher->user;
    for (int array = 0; array < user->array_count; array++) {
        bool is_own = array >= user->input_count || launcher->copies[array];
        uint64_t used = shape_bytes(&user->shapes[array]);
        if (is_own && used > 0 && place_of(launcher, array) == start)
            return used;
    }
    return bytes;
}

enum status guards_raise(struct guards *guards, const struct task *task, size_t step,
                         const struct launcher *launcher, struct error *err)
{
    free(guards->items);
    *guards = (struct guards){0};
    struct buffer *buffers = alloc_copy(task->buffers, task->buffer_count * sizeof *buffers);
    qsort(buffers, task->buffer_count, sizeof *buffers, compare_offsets);
    char *base = task->arena->memory;
    size_t place = task->steps[step].place;
    uint64_t end = 0;
    for (const struct buffer *buffer = buffers; buffer < buffers + task->buffer_count; buffer++) {
        if (buffer->bytes == 0 || place < buffer->first_step || place > buffer->last_step)
            continue;
        add_guard(guards, base + end, base + buffer->offset);
        end = buffer->offset + bytes_in_use(launcher, base + buffer->offset, buffer->bytes);
    }
    add_guard(guards, base + end, base + min_u64(task->arena->bytes, end + MAX_TAIL_BYTES));
    free(buffers);
    return inspect_fill_guards(launcher->device, guards->items, guards->count, err);
}

enum status guards_judge(uint64_t address, const struct launcher *launcher, struct error *err)
{
    if (address == NOTHING_FOUND)
        return WQ_OK;
    const struct user_kernel *user = launcher->user;
    error_set(err, WQ_KERNEL_FAULT, "a stray write, outside all of its arrays");
    uint64_t least = UINT64_MAX;
    for (int array = 0; array < user->array_count; array++) {
        const struct shape *shape = &user->shapes[array];
        int64_t offset = (int64_t)(address - (uintptr_t)place_of(launcher, array));
        int64_t size = (int64_t)dtype_size(shape->dtype);
        uint64_t distance = offset < 0 ? (uint64_t)-offset : (uint64_t)offset - shape_bytes(shape);
        if (distance >= least)
            continue;
        least = distance;
        error_set(err, WQ_KERNEL_FAULT,
                  "a stray write, out of bounds at %s[%" PRId64 "], where '%s' has %" PRIu64
                  " elements",
                  user->names[array], (offset < 0 ? offset - size + 1 : offset) / size,
                  user->names[array], shape_elements(shape));
    }
    return WQ_KERNEL_FAULT;
}
