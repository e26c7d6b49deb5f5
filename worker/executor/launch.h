/* The main thread's part of a task: all up to its last launch. */
#ifndef WARPQ_WORKER_EXECUTOR_LAUNCH_H
#define WARPQ_WORKER_EXECUTOR_LAUNCH_H

#include "worker/executor/runner.h"

/* A failure stops the task. Either way it is then the closer's to report. */
void launch_task(struct runner *runner, struct task *task);

#endif
