#include "worker/executor/task.h"

#include <stdlib.h>

#include "kernels/ops.h"
#include "proto/base.h"
#include "proto/json.h"
#include "proto/state.h"
#include "proto/work.h"
#include "worker/comm/gang.h"

static void note_use(struct task *task, struct buffer *buffers, size_t array, size_t step,
                     bool whole)
{
    struct shard *shard = &task->shards[array];
    if (whole)
        shard->held = (struct range){0, shape_bytes(&task->spec.plan.arrays[array].shape)};
    buffers[array].bytes = shard->held.count;
    buffers[array].first_step = min_u64(buffers[array].first_step, step);
    buffers[array].last_step = step;
}

/* A buffer for each array, then two for each step. */
static void list_buffers(struct task *task, struct buffer *buffers)
{
    const struct plan *plan = &task->spec.plan;
    for (size_t a = 0; a < plan->array_count; a++) {
        struct shard *shard = &task->shards[a];
        shard->own = shard->held =
            shape_share_bytes(&plan->arrays[a].shape, task->gang.member, task->gang.members);
        buffers[a].first_step = SIZE_MAX;
    }
    for (size_t s = 0; s < plan->step_count; s++) {
        const struct plan_step *step = &plan->steps[s];
        for (size_t i = 0; i < step->input_count; i++)
            note_use(task, buffers, step->inputs[i], s, plan_input_is_whole(step, i));
        note_use(task, buffers, step->output, s, plan_output_is_whole(step));
        struct buffer *own = &buffers[plan->array_count + 2 * s];
        own[0] = (struct buffer){step->layout.partial_bytes * (size_t)task->gang.members, s, s, 0};
        own[1] = (struct buffer){step->layout.scratch_bytes, s, s, 0};
    }
}

static enum status place_arrays(struct task *task, struct arena *arena, struct error *err)
{
    const struct plan *plan = &task->spec.plan;
    size_t count = plan->array_count + 2 * plan->step_count;
    struct buffer *buffers = alloc_zeroed(count, sizeof *buffers);
    list_buffers(task, buffers);
    enum status status = arena_reserve(arena, arena_lay_out(buffers, count), err);
    for (size_t a = 0; a < plan->array_count && status == WQ_OK; a++)
        task->shards[a].memory = arena->memory + buffers[a].offset;
    for (size_t s = 0; s < plan->step_count && status == WQ_OK; s++) {
        const struct buffer *own = &buffers[plan->array_count + 2 * s];
        task->steps[s] =
            (struct step_memory){arena->memory + own[0].offset, arena->memory + own[1].offset};
    }
    free(buffers);
    return status;
}

static enum status open_sources(struct task *task, const char *folder, struct error *err)
{
    const struct plan *plan = &task->spec.plan;
    for (size_t a = 0; a < plan->array_count; a++) {
        const struct plan_array *array = &plan->arrays[a];
        if (array->bytes) {
            array_io_wrap(&task->shards[a].source, array->bytes, 0);
        } else if (array->origin == ARRAY_STORED) {
            char *path = state_array_path(folder, array->id);
            enum status status = array_io_open(&task->shards[a].source, path, &array->shape, err);
            free(path);
            TRY(status);
        }
    }
    return WQ_OK;
}

static enum status open_sinks(struct task *task, const char *folder, struct error *err)
{
    const struct plan *plan = &task->spec.plan;
    for (size_t o = 0; o < plan->output_count; o++)
        if (shape_is_small(&plan->arrays[plan->outputs[o].array].shape))
            task->small_output_bytes += task->shards[plan->outputs[o].array].own.count;
    char *next = task->small_outputs = alloc_zeroed(1, task->small_output_bytes);

    for (size_t o = 0; o < plan->output_count; o++) {
        const struct shape *shape = &plan->arrays[plan->outputs[o].array].shape;
        struct range own = task->shards[plan->outputs[o].array].own;
        if (shape_is_small(shape)) {
            array_io_wrap(&task->sinks[o], next, own.first);
            next += own.count;
            continue;
        }
        char *path = state_incoming_path(folder, task->gang.attempt, o);
        enum status status =
            array_io_create(&task->sinks[o], path, shape, task->gang.member == 0, err);
        free(path);
        TRY(status);
    }
    return WQ_OK;
}

enum status task_prepare(struct task *task, const struct message *message, struct arena *arena,
                         struct error *err)
{
    TRY(gang_from_task(message, &task->gang, err));
    TRY(work_unpack(message->blob, message->blob_bytes, op_table, &task->spec, err));
    const struct plan *plan = &task->spec.plan;
    task->shards = alloc_zeroed(plan->array_count, sizeof *task->shards);
    task->steps = alloc_zeroed(plan->step_count, sizeof *task->steps);
    task->sinks = alloc_zeroed(plan->output_count, sizeof *task->sinks);
    TRY(place_arrays(task, arena, err));
    const char *folder = json_text_at(message->head, "folder");
    TRY(open_sources(task, folder, err));
    return open_sinks(task, folder, err);
}

void task_release(struct task *task)
{
    for (size_t a = 0; task->shards && a < task->spec.plan.array_count; a++)
        array_io_close(&task->shards[a].source);
    for (size_t o = 0; task->sinks && o < task->spec.plan.output_count; o++)
        array_io_close(&task->sinks[o]);
    free(task->shards);
    free(task->steps);
    free(task->sinks);
    free(task->small_outputs);
    spec_release(&task->spec);
}
