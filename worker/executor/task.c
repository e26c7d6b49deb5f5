#include "worker/executor/task.h"

#include <stdlib.h>

#include "kernels/ops.h"
#include "proto/base.h"
#include "proto/json.h"
#include "proto/state.h"
#include "proto/work.h"
#include "worker/comm/gang.h"
#include "worker/guest/user_step.h"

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

enum status task_unpack(struct task *task, const struct message *message, struct error *err)
{
    TRY(gang_from_task(message, &task->gang, err));
    TRY(work_unpack(message->blob, message->blob_bytes, op_table, &task->spec, err));
    const struct plan *plan = &task->spec.plan;
    task->shards = alloc_zeroed(plan->array_count, sizeof *task->shards);
    task->steps = alloc_zeroed(plan->step_count, sizeof *task->steps);
    task->sinks = alloc_zeroed(plan->output_count, sizeof *task->sinks);
    for (size_t s = 0; s < plan->step_count; s++)
        task->steps[s].info = json_object();
    return WQ_OK;
}

enum status task_open_files(struct task *task, const char *folder, struct error *err)
{
    TRY(open_sources(task, folder, err));
    return open_sinks(task, folder, err);
}

bool task_replays(const struct task *task)
{
    return task->spec.profile || task->spec.plan.benchmark;
}

void task_note_replay(struct task *task, struct replay replay)
{
    if (task_replays(task))
        *APPEND(task->replays, task->replay_count) = replay;
}

json_t *task_info(const struct task *task)
{
    if (!task->steps)
        return json_object();
    const struct plan *plan = &task->spec.plan;
    json_t *info = json_copy(task->steps[task->last_step].info);
    json_t *steps = json_object();
    for (size_t s = 0; s < plan->step_count; s++)
        if (*plan->steps[s].name && !plan->steps[s].implied)
            json_object_set(steps, plan->steps[s].name, task->steps[s].info);
    if (json_object_size(steps) > 0)
        json_object_set(info, "steps", steps);
    json_decref(steps);
    return info;
}

void task_release(struct task *task)
{
    const struct plan *plan = &task->spec.plan;
    for (size_t a = 0; task->shards && a < plan->array_count; a++)
        array_io_close(&task->shards[a].source);
    for (size_t o = 0; task->sinks && o < plan->output_count; o++)
        array_io_close(&task->sinks[o]);
    for (size_t s = 0; task->steps && s < plan->step_count; s++) {
        if (task->steps[s].user)
            user_steps->release(task->steps[s].user);
        json_decref(task->steps[s].info);
    }
    console_close(&task->console);
    free(task->shards);
    free(task->steps);
    free(task->sinks);
    free(task->buffers);
    free(task->replays);
    free(task->small_outputs);
    spec_release(&task->spec);
}
