#include "worker/executor/calls.h"

#include <math.h>

#include "worker/executor/residents.h"
#include "worker/executor/traffic.h"
#include "worker/executor/turn.h"

struct op_call call_for_step(const struct runner *runner, const struct task *task,
                             const struct plan_step *step)
{
    const struct plan *plan = &task->spec.plan;
    struct op_call call = {.device = runner->device,
                           .params = step->params,
                           .output_dtype = step->layout.outputs[0].dtype,
                           .scratch = task_state_of(task, step)->scratch};
    for (size_t i = 0; i < step->layout.input_count; i++)
        call.input_dtypes[i] = plan->arrays[step->inputs[i]].shape.dtype;
    return call;
}

enum status call_op(struct task *task, enum status (*run)(const struct op_call *, struct error *),
                    const struct op_call *call, struct metered_call metered, bool is_first,
                    struct error *err)
{
    struct meter *meter = &task->meter;
    if (is_first && task_replays(task))
        task_note_replay(
            task, (struct replay){.metered_call = meter->call_count, .run = run, .call = *call});
    metered.stage = STAGE_KERNEL;
    metered.bytes_from = "shapes";
    meter_begin_call(meter, metered);
    enum status status = run(call, err);
    meter_end_call(meter);
    return status;
}

enum status call_gather(struct runner *runner, struct task *task, const struct plan_step *step,
                        char *memory, const struct range *parts, struct error *err)
{
    const struct gang *gang = &task->gang;
    uint64_t total = 0;
    for (int m = 0; m < gang->members; m++)
        total += parts[m].count;
    if (total == 0)
        return WQ_OK;
    struct cost received = {(double)(total - parts[gang->member].count), NAN};
    meter_begin_call(&task->meter,
                     (struct metered_call){
                         .step = step, .role = "gather", .stage = STAGE_PEER, .cost = received});
    enum status status = runner->comm->gather(runner->device, gang, memory, parts, err);
    meter_end_call(&task->meter);
    TRY(status);
    return runner->device->ops->queue_wait(runner->device, err);
}

enum status call_gather_parts(struct runner *runner, struct task *task,
                              const struct plan_step *step, char *memory, uint64_t part_bytes,
                              struct error *err)
{
    if (task->gang.members == 1)
        return WQ_OK;
    struct range parts[GANG_MAX_MEMBERS] = {0};
    for (int m = 0; m < task->gang.members; m++)
        parts[m] = (struct range){(uint64_t)m * part_bytes, part_bytes};
    return call_gather(runner, task, step, memory, parts, err);
}

enum status call_exchange(struct runner *runner, struct task *task, const struct plan_step *step,
                          const struct letter *out, const struct letter *in, uint64_t most_bytes,
                          struct error *err)
{
    struct cost received = {0, NAN};
    for (int m = 0; m < task->gang.members; m++)
        received.bytes += (double)in[m].bytes;
    meter_begin_call(&task->meter,
                     (struct metered_call){
                         .step = step, .role = "exchange", .stage = STAGE_PEER, .cost = received});
    enum status status =
        runner->comm->exchange(runner->device, &task->gang, out, in, most_bytes, err);
    meter_end_call(&task->meter);
    return status;
}

enum status call_await_spills(struct runner *runner, struct task *task,
                              const struct plan_step *step, size_t inputs, struct error *err)
{
    bool spilled = false;
    for (size_t i = 0; i < inputs && task->gang.members > 1; i++) {
        const struct shard *shard = &task->shards[step->inputs[i]];
        if (shard->spilled)
            TRY(shard->source.ops->commit(&shard->source, err));
        spilled |= shard->spilled;
    }
    if (!spilled)
        return WQ_OK;
    TRY(turn_take(runner, task, err));
    return call_gather_parts(runner, task, step, task->roll_call, 1, err);
}

static enum status start_own_rows(struct runner *runner, struct task *task, size_t array,
                                  struct error *err)
{
    struct shard *shard = &task->shards[array];
    TRY(residents_restore(runner, task, array, err));
    if (shard->contents != SHARD_EMPTY)
        return WQ_OK;
    shard->contents = SHARD_OWN_ROWS;
    return traffic_load(runner, task, array,
                        (struct parcel){.memory = shard_at(shard, shard->own.first),
                                        .offset = shard->own.first,
                                        .bytes = shard->own.count,
                                        .after = task->mark,
                                        .count = &task->completing},
                        err);
}

static enum status gather_rows(struct runner *runner, struct task *task,
                               const struct plan_step *step, size_t array, struct error *err)
{
    struct shard *shard = &task->shards[array];
    bool had_all = shard->contents == SHARD_ALL_ROWS || task->gang.members == 1;
    shard->contents = SHARD_ALL_ROWS;
    if (had_all)
        return WQ_OK;
    struct range parts[GANG_MAX_MEMBERS] = {0};
    for (int m = 0; m < task->gang.members; m++)
        parts[m] = shape_share_bytes(&task->spec.plan.arrays[array].shape, m, task->gang.members);
    TRY(turn_take(runner, task, err));
    return call_gather(runner, task, step, shard->memory, parts, err);
}

enum status call_complete_inputs(struct runner *runner, struct task *task,
                                 const struct plan_step *step, size_t first, struct error *err)
{
    for (size_t i = first; i < step->layout.input_count; i++)
        if (plan_input_is_awaited(step, i))
            TRY(start_own_rows(runner, task, step->inputs[i], err));
    TRY(traffic_await(runner, task, &task->completing, err));
    for (size_t i = first; i < step->layout.input_count; i++)
        if (plan_input_is_whole(step, i))
            TRY(gather_rows(runner, task, step, step->inputs[i], err));
    return WQ_OK;
}
