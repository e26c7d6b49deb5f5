#include "worker/executor/solve.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "proto/json.h"
#include "worker/comm/rank_link.h"
#include "worker/executor/calls.h"
#include "worker/executor/residents.h"
#include "worker/executor/traffic.h"
#include "worker/executor/turn.h"

/* Each call leaves a record in memory, and a gang can make thousands a second for hours. */
enum { MAX_METERED_CALLS = 32768 };

struct solving {
    struct solver solver;
    struct runner *runner;
    struct task *task;
    const struct plan_step *step;
    struct step_state *state;
    size_t first_call, last_launch; /* Among the meter's calls. */
};

static struct solving *self(struct solver *solver)
{
    return CONTAINER_OF(solver, struct solving, solver);
}

static void mute_if_long(struct solving *solving)
{
    struct meter *meter = &solving->task->meter;
    meter->muted = meter->call_count - solving->first_call >= MAX_METERED_CALLS;
}

static enum status launch(struct solver *solver, const char *role, solver_kernel *kernel,
                          const void *arguments, size_t size, struct error *err)
{
    struct solving *solving = self(solver);
    bool is_first = !role && !solving->task->meter.muted && !solving->state->first_arguments;
    if (is_first)
        arguments = solving->state->first_arguments = alloc_copy(arguments, size);
    struct meter *meter = &solving->task->meter;
    solving->last_launch = meter->muted ? SIZE_MAX : meter->call_count;
    return call_op(solving->task, kernel,
                   &(struct op_call){.device = solving->runner->device, .params = arguments},
                   (struct metered_call){.step = solving->step, .role = role, .cost = {NAN, NAN}},
                   is_first, err);
}

static void charge(struct solver *solver, struct cost cost)
{
    struct meter *meter = &self(solver)->task->meter;
    if (self(solver)->last_launch < meter->call_count)
        meter->calls[self(solver)->last_launch].cost = cost;
}

static enum status gather(struct solver *solver, char *memory, const struct range *parts,
                          struct error *err)
{
    struct solving *solving = self(solver);
    return call_gather(solving->runner, solving->task, solving->step, memory, parts, err);
}

static enum status share_notes(struct solving *solving, struct solve_note *notes, struct error *err)
{
    struct solver *solver = &solving->solver;
    struct device *device = solving->runner->device;
    char *memory = solving->state->partials;
    TRY(device->ops->queue_copy(device, COPY_IN, memory + (size_t)solver->member * sizeof *notes,
                                &notes[solver->member], sizeof *notes, err));
    TRY(call_gather_parts(solving->runner, solving->task, solving->step, memory, sizeof *notes,
                          err));
    return solver_read(solver, notes, memory, (size_t)solver->members * sizeof *notes, err);
}

/* No collective is left half done, so the executor and its communicator stay fit. A member that has
 * not been called off yet will be, once the one that has been reports why. */
static enum status stop_together(struct solving *solving, struct error *err)
{
    struct task *task = solving->task;
    task->left_gang_in_step = true;
    for (struct vigil vigil = vigil_begin_asleep(&solving->runner->line.launcher_bell);
         !task->fate.stopped;)
        vigil_pause(&vigil);
    return fate_check(&task->fate, err);
}

static enum status confer(struct solver *solver, const void *note, size_t size, void *all,
                          struct error *err)
{
    assert(size <= SOLVER_NOTE_BYTES);
    struct solving *solving = self(solver);
    mute_if_long(solving);
    struct solve_note notes[GANG_MAX_MEMBERS];
    notes[solver->member] = (struct solve_note){.stops = solving->task->fate.stopped};
    memcpy(notes[solver->member].bytes, note, size);
    if (solver->members > 1)
        TRY(share_notes(solving, notes, err));
    for (int m = 0; m < solver->members; m++) {
        if (notes[m].stops)
            return stop_together(solving, err);
        memcpy((char *)all + (size_t)m * size, notes[m].bytes, size);
    }
    return WQ_OK;
}

static enum status post_letters(struct solver *solver, const struct letter *out,
                                const struct letter *in, uint64_t most_bytes, struct error *err)
{
    struct solving *solving = self(solver);
    return call_exchange(solving->runner, solving->task, solving->step, out, in, most_bytes, err);
}

static enum status await_letters(struct solver *solver, struct error *err)
{
    struct device *device = solver->call->device;
    return device->ops->queue_rejoin(device, err);
}

static void note_outcome(json_t *info, struct solver_outcome outcome, double seconds)
{
    json_object_set_new(info, "iterations", json_integer((json_int_t)outcome.iterations));
    json_object_set_new(info, "converged", json_boolean(outcome.converged));
    json_object_set_new(info, "change", json_measured(outcome.change));
    json_object_set_new(info, "edges_per_second", json_measured(outcome.edges / seconds));
}

static enum status solve(struct solving *solving, struct error *err)
{
    static const struct solver_ops ops = {launch, charge,       confer,
                                          gather, post_letters, await_letters};
    struct task *task = solving->task;
    const struct plan_step *step = solving->step;
    struct op_call call = call_for_step(solving->runner, task, step);
    for (size_t i = 0; i < step->layout.input_count; i++) {
        const struct shard *shard = &task->shards[step->inputs[i]];
        call.inputs[i] = shard_at(shard, plan_input_is_whole(step, i) ? 0 : shard->own.first);
    }
    const struct shard *output = &task->shards[step->output];
    call.output = shard_at(output, plan_output_is_whole(step, 0) ? 0 : output->own.first);
    call.solver = &solving->solver;
    solving->solver = (struct solver){.ops = &ops,
                                      .call = &call,
                                      .layout = &step->layout,
                                      .member = task->gang.member,
                                      .members = task->gang.members,
                                      .spare = solving->state->spare,
                                      .outcome = {.change = NAN, .edges = NAN}};
    /* The clock starts once earlier work is out of the way. */
    TRY(call.device->ops->queue_wait(call.device, err));
    solving->first_call = task->meter.call_count;
    uint64_t start_ns = clock_steady_ns();
    TRY(op_kernels_for(step->op, call.device->backend)->run(&call, err));
    if (!step->layout.one_round)
        note_outcome(solving->state->info, solving->solver.outcome,
                     1e-9 * (double)(clock_steady_ns() - start_ns));
    if (task->meter.muted)
        json_object_set_new(solving->state->info, "measured_in_part", json_true());
    task->meter.muted = false;
    solving->solver.call = NULL;
    return WQ_OK;
}

static enum status set_stoppable(struct task *task, bool is, struct error *err)
{
    task->gang.stops_in_step = is;
    json_t *head = message_head("stoppable", task->gang.attempt);
    json_object_set_new(head, "is", json_boolean(is));
    return rank_link_send(head, NULL, 0, err);
}

enum status solve_pass(struct runner *runner, struct task *task, struct pass *pass,
                       struct error *err)
{
    const struct plan_step *step = task_step_at(task, pass->first);
    TRY(call_complete_inputs(runner, task, step, 0, err));
    /* Now, so that a job that is stopped leaves them for the next. */
    TRY(residents_keep(runner, task, err));
    TRY(turn_take(runner, task, err));
    TRY(set_stoppable(task, !step->layout.one_round, err));
    struct solving solving = {
        .runner = runner, .task = task, .step = step, .state = task_state_of(task, step)};
    TRY(solve(&solving, err));
    TRY(set_stoppable(task, false, err));
    task->shards[step->output].contents =
        plan_output_is_whole(step, 0) ? SHARD_ALL_ROWS : SHARD_OWN_ROWS;
    return traffic_save_rows(runner, task, step->output, err);
}
