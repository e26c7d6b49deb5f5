/* Takes a placed task through its itinerary. */
#ifndef WARPQ_WORKER_EXECUTOR_STEPS_H
#define WARPQ_WORKER_EXECUTOR_STEPS_H

#include "worker/executor/runner.h"

/* Compiles and checks every user's kernel, before any step runs. */
enum status steps_compile(struct task *task, struct device *device, struct error *err);

/* The gang has joined. When this returns, all is read and queued; kernels and saves may still be at
 * work. */
enum status steps_run(struct runner *runner, struct task *task, struct error *err);

#endif
