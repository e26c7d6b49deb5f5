/* Fits a task into the memory that there is, and takes that memory. All of it is taken before the
 * task starts, so one that cannot fit fails at once, and never in the middle of a collective. */
#ifndef WARPQ_WORKER_EXECUTOR_PLACEMENT_H
#define WARPQ_WORKER_EXECUTOR_PLACEMENT_H

#include "worker/executor/runner.h"

/* It may wait for earlier tasks to give their memory back. */
enum status placement_take(struct runner *runner, struct task *task, struct error *err);

/* On any thread. Takes a task that has nothing. */
void placement_leave(struct depot *depot, struct task *task);

#endif
