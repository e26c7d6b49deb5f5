#include "worker/executor/placement.h"

#include <stdlib.h>

#include "proto/base.h"

/* The least that stays empty on each side of an array, in a task with a user's kernel. */
#define GUARD_BYTES KIB(64)

struct placer {
    struct task *task;
    const struct plan *plan;
    char ***homes; /* Where each buffer's address goes. */
    size_t home_count;
};

static void add_buffer(struct placer *placer, char **home, uint64_t bytes, size_t step)
{
    *APPEND(placer->homes, placer->home_count) = home;
    *APPEND(placer->task->buffers, placer->task->buffer_count) =
        (struct buffer){.bytes = bytes, .first_step = step, .last_step = step};
}

static void note_use(struct placer *placer, size_t array, size_t step, bool whole)
{
    struct shard *shard = &placer->task->shards[array];
    struct buffer *buffer = &placer->task->buffers[array];
    if (whole)
        shard->held = (struct range){0, shape_bytes(&placer->plan->arrays[array].shape)};
    buffer->bytes = shard->held.count;
    buffer->first_step = min_u64(buffer->first_step, step);
    buffer->last_step = step;
}

static void list_arrays(struct placer *placer)
{
    struct task *task = placer->task;
    const struct plan *plan = placer->plan;
    for (size_t a = 0; a < plan->array_count; a++) {
        struct shard *shard = &task->shards[a];
        shard->own = shard->held =
            shape_share_bytes(&plan->arrays[a].shape, task->gang.member, task->gang.members);
        add_buffer(placer, &shard->memory, 0, SIZE_MAX);
    }
    for (size_t s = 0; s < plan->step_count; s++) {
        const struct plan_step *step = &plan->steps[s];
        for (size_t i = 0; i < step->layout.input_count; i++)
            note_use(placer, step->inputs[i], s, plan_input_is_whole(step, i));
        for (size_t o = 0; o < step->layout.output_count; o++)
            note_use(placer, step->output + o, s, plan_output_is_whole(step));
    }
}

static bool is_needed_again(const struct placer *placer, size_t s, size_t input)
{
    const struct plan_step *step = &placer->plan->steps[s];
    for (size_t i = 0; i < step->layout.input_count; i++)
        if (i != input && step->inputs[i] == step->inputs[input])
            return true;
    return task_replays(placer->task) || step->layout.inputs[input].reread ||
           placer->task->buffers[step->inputs[input]].last_step > s;
}

static void list_step_memory(struct placer *placer, size_t s)
{
    const struct plan_step *step = &placer->plan->steps[s];
    struct step_state *state = &placer->task->steps[s];
    if (step->layout.partial_bytes)
        add_buffer(placer, &state->partials,
                   step->layout.partial_bytes * (size_t)placer->task->gang.members, s);
    if (step->layout.scratch_bytes)
        add_buffer(placer, &state->scratch, step->layout.scratch_bytes, s);
    for (size_t i = 0; i < step->layout.input_count; i++)
        if (step->layout.inputs[i].exposed && is_needed_again(placer, s, i))
            add_buffer(placer, &state->copies[i],
                       shape_bytes(&placer->plan->arrays[step->inputs[i]].shape), s);
}

static void list_buffers(struct placer *placer, const struct device *device)
{
    struct task *task = placer->task;
    size_t step_count = placer->plan->step_count;
    list_arrays(placer);
    for (size_t s = 0; s < step_count; s++)
        list_step_memory(placer, s);
    if (!task_replays(task) || device->backend != BACKEND_CUDA)
        return;
    add_buffer(placer, &task->flush_memory, device->gpu.flush_bytes, step_count);
    for (size_t b = 0; b < task->buffer_count; b++)
        task->buffers[b].last_step = step_count;
}

enum status task_place(struct task *task, struct arena *arena, struct error *err)
{
    struct placer placer = {.task = task, .plan = &task->spec.plan};
    task->arena = arena;
    task->buffer_count = 0;
    list_buffers(&placer, arena->device);
    uint64_t margin = placer.plan->user_code ? GUARD_BYTES : 0;
    enum status status =
        arena_reserve(arena, arena_lay_out(task->buffers, task->buffer_count, margin), err);
    for (size_t b = 0; b < placer.home_count && status == WQ_OK; b++)
        *placer.homes[b] = arena->memory + task->buffers[b].offset;
    free(placer.homes);
    return status;
}
