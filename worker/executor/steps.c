#include "worker/executor/steps.h"

#include "worker/executor/calls.h"
#include "worker/executor/residents.h"
#include "worker/executor/solve.h"
#include "worker/executor/stream.h"
#include "worker/executor/tiles.h"
#include "worker/executor/traffic.h"
#include "worker/executor/turn.h"
#include "worker/executor/unattended.h"
#include "worker/executor/user_file.h"
#include "worker/guest/user_step.h"

static enum status user_pass(struct runner *runner, struct task *task, struct pass *pass,
                             struct error *err)
{
    const struct plan_step *step = task_step_at(task, pass->first);
    struct user_step *user = task_state_of(task, step)->user;
    TRY(call_complete_inputs(runner, task, step, 0, err));
    /* Now, as the kernel may write to them. */
    TRY(residents_keep(runner, task, err));
    if (task->unattended.digest_count > 0) {
        TRY(turn_mark(runner, task, err));
        task->unattended.digests_mark = task->mark;
    }
    TRY(user_steps->set_up(user, err));
    TRY(turn_take_for_user(runner, task, err));
    TRY(user_steps->start(user, err));
    task->unattended.started = true;
    if (!task->unattended.step)
        TRY(user_steps->conclude(user, false, err));
    for (size_t array = step->output; array < step->output + step->layout.output_count; array++) {
        task->shards[array].contents = SHARD_ALL_ROWS;
        TRY(traffic_save_rows(runner, task, array, err));
    }
    return WQ_OK;
}

/* Passes reuse each other's memory. So the writers are done with what one may overwrite, and its
 * loads wait for the task's mark. In a guest the first do too, or an earlier job's kernel could
 * reach them. */
static enum status run_pass(struct runner *runner, struct task *task, struct pass *pass,
                            struct error *err)
{
    static enum status (*const runs[])(struct runner *, struct task *, struct pass *,
                                       struct error *) = {[PASS_STREAM] = stream_pass,
                                                          [PASS_TILES] = tiles_pass,
                                                          [PASS_SOLVE] = solve_pass,
                                                          [PASS_USER] = user_pass};
    if (task->must_drain)
        TRY(traffic_await(runner, task, &task->sender.under_way, err));
    task->must_drain = false;
    if (runner->is_guest)
        TRY(turn_take(runner, task, err));
    if (runner->is_guest || pass > task->itinerary.passes)
        TRY(turn_mark(runner, task, err));
    task->last_step = task->itinerary.order[pass->first];
    TRY(runs[pass->kind](runner, task, pass, err));
    return residents_keep(runner, task, err);
}

enum status steps_run(struct runner *runner, struct task *task, struct error *err)
{
    const struct plan *plan = &task->spec.plan;
    for (const struct shard *shard = task->shards; shard < task->shards + plan->array_count;
         shard++)
        task->reads_files |= shard->source.ops && !shard->source.bytes && !shard->in_cache;
    if (runner->is_guest)
        unattended_choose(runner, task);
    for (size_t p = 0; p < task->itinerary.pass_count; p++)
        TRY(run_pass(runner, task, &task->itinerary.passes[p], err));
    task->last_step = plan->step_count - 1;

    uint64_t named = 0;
    for (size_t a = 0; a < plan->array_count; a++) {
        named += plan->arrays[a].reference && task->shards[a].held.count > 0;
        if (plan->arrays[a].origin == ARRAY_FILE)
            TRY(user_file_check(&plan->arrays[a], &task->shards[a].source, err));
    }
    task->meter.cache_misses = named - task->meter.cache_hits;
    return WQ_OK;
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
