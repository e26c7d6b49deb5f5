#include "worker/executor/steps.h"

#include <math.h>

#include "worker/guest/user_step.h"

struct runner {
    struct task *task;
    struct pipeline *pipeline;
    const struct comm *comm;
    const struct plan *plan;

    const struct plan_step *step;
    const struct op_kernels *kernels;
    const struct step_state *state;
    struct range units; /* This member's. */
};

static const struct shape *shape_of(const struct runner *runner, size_t array)
{
    return &runner->plan->arrays[array].shape;
}

static struct flow flow_of(const struct shard *shard, const struct array_io *io,
                           uint64_t unit_bytes)
{
    return (struct flow){io, shard_at(shard, shard->own.first), shard->own.first, unit_bytes};
}

static enum status load_shard(struct runner *runner, struct shard *shard, struct error *err)
{
    struct pass pass = {
        .units = shard->own.count, .loads = {flow_of(shard, &shard->source, 1)}, .load_count = 1};
    shard->contents = SHARD_OWN_ROWS;
    return pipeline_run(runner->pipeline, &pass, err);
}

static enum status gather(struct runner *runner, char *memory, const struct range *parts,
                          struct error *err)
{
    const struct gang *gang = &runner->task->gang;
    struct device *device = runner->pipeline->device;
    struct range last = parts[gang->members - 1];
    uint64_t total = last.first + last.count;
    if (gang->members == 1 || total == 0)
        return WQ_OK;
    struct cost received = {(double)(total - parts[gang->member].count), NAN};
    meter_begin_call(runner->pipeline->meter, (struct metered_call){.step = runner->step,
                                                                    .role = "gather",
                                                                    .stage = STAGE_PEER,
                                                                    .cost = received});
    enum status status = runner->comm->gather(device, gang, memory, parts, err);
    meter_end_call(runner->pipeline->meter);
    TRY(status);
    return device->ops->queue_wait(device, err);
}

/* Each member reads only its own rows, and gets the rest from the others. */
static enum status complete_array(struct runner *runner, size_t array, struct error *err)
{
    struct shard *shard = &runner->task->shards[array];
    if (shard->contents == SHARD_EMPTY)
        TRY(load_shard(runner, shard, err));
    if (shard->contents == SHARD_ALL_ROWS)
        return WQ_OK;
    int members = runner->task->gang.members;
    struct range parts[GANG_MAX_MEMBERS] = {0};
    for (int m = 0; m < members; m++)
        parts[m] = shape_share_bytes(shape_of(runner, array), m, members);
    shard->contents = SHARD_ALL_ROWS;
    return gather(runner, shard->memory, parts, err);
}

static char *unit_address(const struct runner *runner, size_t array, bool whole, uint64_t unit)
{
    uint64_t offset = whole ? 0 : unit * plan_unit_bytes(runner->step, shape_of(runner, array));
    return shard_at(&runner->task->shards[array], offset);
}

static struct op_call call_for(const struct runner *runner)
{
    const struct plan_step *step = runner->step;
    struct op_call call = {.device = runner->pipeline->device,
                           .params = step->params,
                           .output_dtype = step->layout.outputs[0].dtype,
                           .scratch = runner->state->scratch};
    for (size_t i = 0; i < step->layout.input_count; i++)
        call.input_dtypes[i] = shape_of(runner, step->inputs[i])->dtype;
    return call;
}

static char *own_partial(const struct runner *runner)
{
    return runner->state->partials +
           (size_t)runner->task->gang.member * runner->step->layout.partial_bytes;
}

static enum status make_call(struct runner *runner,
                             enum status (*run)(const struct op_call *, struct error *),
                             const struct op_call *call, struct metered_call metered,
                             struct error *err)
{
    struct meter *meter = runner->pipeline->meter;
    if (metered.role || call->first == runner->units.first)
        task_note_replay(
            runner->task,
            (struct replay){.metered_call = meter->call_count, .run = run, .call = *call});
    metered.step = runner->step;
    metered.stage = STAGE_KERNEL;
    metered.bytes_from = "shapes";
    meter_begin_call(meter, metered);
    enum status status = run(call, err);
    meter_end_call(meter);
    return status;
}

static enum status compute(void *context, struct range chunk, struct error *err)
{
    struct runner *runner = context;
    const struct plan_step *step = runner->step;
    struct op_call call = call_for(runner);
    call.first = runner->units.first + chunk.first;
    call.count = chunk.count;
    for (size_t i = 0; i < step->layout.input_count; i++)
        call.inputs[i] =
            unit_address(runner, step->inputs[i], plan_input_is_whole(step, i), call.first);
    call.output = step->layout.partial_bytes
                      ? own_partial(runner)
                      : unit_address(runner, step->output, plan_output_is_whole(step), call.first);

    struct cost cost = plan_step_cost(runner->plan, step, chunk.count);
    return make_call(runner, runner->kernels->run, &call, (struct metered_call){.cost = cost}, err);
}

/* Inputs that are not on the device yet stream in, and the output streams to `sink` if there is
 * one. */
static enum status stream_units(struct runner *runner, const struct array_io *sink,
                                struct error *err)
{
    const struct plan_step *step = runner->step;
    struct pass pass = {.units = runner->units.count, .compute = compute, .context = runner};
    for (size_t i = 0; i < step->layout.input_count; i++) {
        struct shard *shard = &runner->task->shards[step->inputs[i]];
        if (shard->contents != SHARD_EMPTY)
            continue;
        shard->contents = SHARD_OWN_ROWS;
        pass.loads[pass.load_count++] = flow_of(
            shard, &shard->source, plan_unit_bytes(step, shape_of(runner, step->inputs[i])));
    }
    if (sink)
        pass.save = flow_of(&runner->task->shards[step->output], sink,
                            plan_unit_bytes(step, &step->layout.outputs[0]));
    return pipeline_run(runner->pipeline, &pass, err);
}

static enum status reduce_units(struct runner *runner, struct error *err)
{
    const struct plan_step *step = runner->step;
    struct device *device = runner->pipeline->device;
    int members = runner->task->gang.members;
    size_t partial_bytes = step->layout.partial_bytes;
    TRY(device->ops->queue_zero(device, own_partial(runner), partial_bytes, err));
    TRY(stream_units(runner, NULL, err));

    struct range parts[GANG_MAX_MEMBERS] = {0};
    for (int m = 0; m < members; m++)
        parts[m] = (struct range){(size_t)m * partial_bytes, partial_bytes};
    TRY(gather(runner, runner->state->partials, parts, err));

    struct op_call call = call_for(runner);
    call.inputs[0] = runner->state->partials;
    call.count = (uint64_t)members;
    call.output = runner->task->shards[step->output].memory;
    struct cost cost = {
        (double)(call.count * partial_bytes + shape_bytes(&step->layout.outputs[0])), NAN};
    TRY(make_call(runner, runner->kernels->finish, &call,
                  (struct metered_call){.role = "finish", .cost = cost}, err));
    return device->ops->queue_wait(device, err);
}

/* The first output from `from` on that keeps the array, or the count of outputs. */
static size_t next_keeper(const struct runner *runner, size_t array, size_t from)
{
    while (from < runner->plan->output_count && runner->plan->outputs[from].array != array)
        from++;
    return from;
}

static enum status save_array(struct runner *runner, size_t array, size_t from, struct error *err)
{
    const struct shard *shard = &runner->task->shards[array];
    for (size_t keeper = next_keeper(runner, array, from); keeper < runner->plan->output_count;
         keeper = next_keeper(runner, array, keeper + 1)) {
        struct pass pass = {.units = shard->own.count,
                            .save = flow_of(shard, &runner->task->sinks[keeper], 1)};
        TRY(pipeline_run(runner->pipeline, &pass, err));
    }
    return WQ_OK;
}

static enum status complete_inputs(struct runner *runner, struct error *err)
{
    for (size_t i = 0; i < runner->step->layout.input_count; i++)
        if (plan_input_is_whole(runner->step, i))
            TRY(complete_array(runner, runner->step->inputs[i], err));
    return WQ_OK;
}

static enum status run_built_in_step(struct runner *runner, struct error *err)
{
    const struct plan_step *step = runner->step;
    struct task *task = runner->task;
    bool whole = plan_output_is_whole(step);
    task->shards[step->output].contents = whole ? SHARD_ALL_ROWS : SHARD_OWN_ROWS;
    if (shape_elements(&step->layout.outputs[0]) == 0)
        return WQ_OK;
    runner->kernels = op_kernels_for(step->op, runner->pipeline->device->backend);
    runner->units = plan_step_units(runner->plan, step, task->gang.member, task->gang.members);
    TRY(complete_inputs(runner, err));

    size_t keeper = next_keeper(runner, step->output, 0);
    bool streams_out = !whole && keeper < runner->plan->output_count;
    if (step->layout.partial_bytes)
        TRY(reduce_units(runner, err));
    else
        TRY(stream_units(runner, streams_out ? &task->sinks[keeper] : NULL, err));
    return save_array(runner, step->output, keeper + streams_out, err);
}

static enum status run_user_step(struct runner *runner, struct error *err)
{
    const struct plan_step *step = runner->step;
    TRY(complete_inputs(runner, err));
    TRY(user_steps->run(runner->state->user, runner->pipeline->meter, err));
    for (size_t array = step->output; array < step->output + step->layout.output_count; array++) {
        runner->task->shards[array].contents = SHARD_ALL_ROWS;
        TRY(save_array(runner, array, 0, err));
    }
    return WQ_OK;
}

static enum status commit_outputs(struct task *task, struct meter *meter, struct error *err)
{
    for (size_t o = 0; o < task->spec.plan.output_count; o++) {
        uint64_t start_ns = meter_begin_move(meter, STAGE_WRITE);
        enum status status = task->sinks[o].ops->commit(&task->sinks[o], err);
        meter_end_move(meter, STAGE_WRITE, start_ns, 0);
        TRY(status);
    }
    return WQ_OK;
}

enum status steps_run(struct task *task, struct pipeline *pipeline, const struct comm *comm,
                      struct error *err)
{
    const struct plan *plan = &task->spec.plan;
    struct runner runner = {.task = task, .pipeline = pipeline, .comm = comm, .plan = plan};
    for (size_t s = 0; s < plan->step_count; s++) {
        runner.step = &plan->steps[s];
        runner.state = &task->steps[s];
        task->last_step = s;
        TRY(runner.state->user ? run_user_step(&runner, err) : run_built_in_step(&runner, err));
    }
    return commit_outputs(task, pipeline->meter, err);
}

enum status steps_compile(struct task *task, struct device *device, struct error *err)
{
    for (size_t s = 0; s < task->spec.plan.step_count; s++) {
        if (!task->spec.plan.steps[s].op->user_code)
            continue;
        task->last_step = s;
        TRY(user_steps->compile(task, s, device, err));
    }
    return WQ_OK;
}
