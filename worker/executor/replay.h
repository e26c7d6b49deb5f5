/* Launches a task's kernels again, to time them or to read the card's counters. It comes after the
 * plain pass, whose results have left the device, and goes from the last step to the first. So all
 * that a kernel can write to is scratch by then, and what it reads is still as it was. */
#ifndef WARPQ_WORKER_EXECUTOR_REPLAY_H
#define WARPQ_WORKER_EXECUTOR_REPLAY_H

#include "worker/executor/card_lock.h"
#include "worker/executor/task.h"

/* After `meter_collect`. It leaves `lock` held. Figures that cannot be had are no failure: they are
 * null, with the reason. */
enum status replay_task(struct task *task, struct device *device, const struct card_lock *lock,
                        struct error *err);

#endif
