/* A guest's task whose one user step the main thread does not wait for. It goes on to the next
 * task, and the closer reads what the step's checks found. */
#ifndef WARPQ_WORKER_EXECUTOR_UNATTENDED_H
#define WARPQ_WORKER_EXECUTOR_UNATTENDED_H

#include "worker/executor/runner.h"

/* Before the task's first pass. */
void unattended_choose(const struct runner *runner, struct task *task);

static inline bool unattended_is_queued(const struct task *task)
{
    return task->unattended.step && task->unattended.started;
}

/* Whether the digests of its cached inputs have come, and are wrong. */
bool unattended_inputs_were_spoilt(struct device *device, const struct task *task);

/* If its step is queued: waits for it unless it `has_ended`, and stops the task if it failed. */
void unattended_conclude(struct task *task, bool has_ended);

#endif
