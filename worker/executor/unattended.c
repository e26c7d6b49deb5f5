#include "worker/executor/unattended.h"

#include <string.h>

#include "worker/guest/user_step.h"

/* It gains nothing for a task that is alone. Its outputs must leave in the queue, before the next
 * task's kernel can reach them. */
void unattended_choose(const struct runner *runner, struct task *task)
{
    const struct plan *plan = &task->spec.plan;
    struct step_state *user = NULL;
    uint64_t tray_bytes = task->tray.used + task->small_output_bytes;
    for (size_t s = 0; s < plan->step_count; s++) {
        /* A solver follows the indices in its inputs, so those must be checked before it runs. */
        if (plan->steps[s].layout.solves ||
            (task->steps[s].user && (user || !user_steps->is_quiet(task->steps[s].user))))
            return;
        user = task->steps[s].user ? &task->steps[s] : user;
    }
    for (size_t a = 0; a < plan->array_count; a++) {
        const struct shard *shard = &task->shards[a];
        if (shard->spilled || (shard->kept && !shape_is_small(&plan->arrays[a].shape)))
            return;
        tray_bytes += shard->source.bytes ? shard->own.count : 0;
    }
    bool is_alone = runner->line.waiting == 0 && runner->line.closing == 0;
    if (!is_alone && tray_bytes <= TRAY_BYTES && !task_replays(task))
        task->unattended.step = user;
}

bool unattended_inputs_were_spoilt(struct device *device, const struct task *task)
{
    const struct unattended *unattended = &task->unattended;
    return unattended->digests_mark &&
           device->ops->queue_reached(device, unattended->digests_mark) &&
           memcmp(unattended->digests, task->tray.checks->later_digests,
                  unattended->digest_count * sizeof *unattended->digests) != 0;
}

void unattended_conclude(struct task *task, bool has_ended)
{
    if (!unattended_is_queued(task))
        return;
    struct step_state *step = task->unattended.step;
    struct error err;
    task->unattended.step = NULL;
    if (user_steps->conclude(step->user, has_ended, &err) == WQ_OK)
        return;
    task->last_step = (size_t)(step - task->steps);
    task->spoils_executor |= err.status != WQ_CHECK_FAILED;
    fate_stop(&task->fate, &err);
}
