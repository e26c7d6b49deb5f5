#include "worker/executor/pieces.h"

#include "worker/executor/calls.h"
#include "worker/executor/residents.h"
#include "worker/executor/turn.h"
#include "worker/guest/ledger.h"
#include "worker/guest/user_step.h"

enum status pieces_open(struct runner *runner, struct task *task, const struct plan_step *step,
                        struct error *err)
{
    uint64_t bytes = ledger_bytes(&step->layout);
    char *ledgers = task_state_of(task, step)->partials;
    /* Now, as the kernel may write to them. */
    TRY(residents_keep(runner, task, err));
    TRY(turn_take_for_user(runner, task, err));
    return runner->device->ops->queue_zero(
        runner->device, ledgers + (uint64_t)task->gang.member * bytes, bytes, err);
}

enum status pieces_close(struct runner *runner, struct task *task, const struct plan_step *step,
                         struct error *err)
{
    task->last_step = task_index_of(task, step);
    struct step_state *state = task_state_of(task, step);
    TRY(user_steps->post(state->user, err));
    TRY(call_gather_parts(runner, task, step, state->partials, ledger_bytes(&step->layout), err));
    enum status status = user_steps->settle(state->user, err);
    task->left_gang_in_step |= status == WQ_CHECK_FAILED;
    return status;
}
