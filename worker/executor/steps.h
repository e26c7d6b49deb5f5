/* Runs a prepared task's steps in order, for any op, from its descriptor alone. Whether a
 * collective takes place depends only on the plan, so the members of a gang never disagree. */
#ifndef WARPQ_WORKER_EXECUTOR_STEPS_H
#define WARPQ_WORKER_EXECUTOR_STEPS_H

#include "worker/executor/pipeline.h"
#include "worker/executor/task.h"

/* Compiles and checks every user's kernel, before any step runs. */
enum status steps_compile(struct task *task, struct device *device, struct error *err);

/* The gang has joined `comm`. On success the outputs are durable. */
enum status steps_run(struct task *task, struct pipeline *pipeline, const struct comm *comm,
                      struct error *err);

#endif
