/* Gives each array of a task, and all else that its steps need, a place in the arena. */
#ifndef WARPQ_WORKER_EXECUTOR_PLACEMENT_H
#define WARPQ_WORKER_EXECUTOR_PLACEMENT_H

#include "worker/executor/task.h"

/* It may be tried again after a failure. */
enum status task_place(struct task *task, struct arena *arena, struct error *err);

#endif
