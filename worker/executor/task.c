#include "worker/executor/task.h"

#include <stdlib.h>

#include "kernels/ops.h"
#include "proto/base.h"
#include "proto/json.h"
#include "proto/work.h"
#include "worker/comm/gang.h"
#include "worker/guest/user_step.h"

static enum status unpack(struct task *task, struct error *err)
{
    TRY(gang_from_task(&task->order, &task->gang, err));
    TRY(work_unpack(task->order.blob, task->order.blob_bytes, op_table, &task->spec, err));
    const struct plan *plan = &task->spec.plan;
    task->weight = plan_weigh(plan);
    task->shards = alloc_zeroed(plan->array_count, sizeof *task->shards);
    task->steps = alloc_zeroed(plan->step_count, sizeof *task->steps);
    task->sinks = alloc_zeroed(plan->output_count, sizeof *task->sinks);
    for (size_t a = 0; a < plan->array_count; a++)
        task->shards[a].own =
            shape_share_bytes(&plan->arrays[a].shape, task->gang.member, task->gang.members);
    for (size_t o = 0; o < plan->output_count; o++)
        task->shards[plan->outputs[o].array].kept = true;
    for (size_t s = 0; s < plan->step_count; s++)
        task->steps[s].info = json_object();
    return WQ_OK;
}

struct task *task_new(struct message order, const struct instruments *instruments)
{
    struct task *task = NEW(struct task);
    task->order = order;
    task->tray.used = sizeof *task->tray.checks;
    task->sender.meter = &task->meter;
    task->sender.fate = &task->fate;
    meter_open(&task->meter, instruments);
    struct error err;
    if (unpack(task, &err) != WQ_OK)
        fate_stop(&task->fate, &err);
    return task;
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

void task_close_programs(struct task *task)
{
    for (size_t s = 0; task->steps && s < task->spec.plan.step_count; s++)
        if (task->steps[s].user)
            user_steps->close(task->steps[s].user);
    console_close(&task->console);
}

void task_free(struct task *task)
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
        free(task->steps[s].first_arguments);
    }
    meter_release(&task->meter);
    itinerary_release(&task->itinerary);
    json_decref(task->log);
    free(task->shards);
    free(task->steps);
    free(task->sinks);
    free(task->buffers);
    free(task->tray.saves);
    free(task->replays);
    free(task->small_outputs);
    spec_release(&task->spec);
    message_release(&task->order);
    free(task);
}
