/* A task's dealings with the cache. In the executor a cached array is used where it lies. A guest
 * works on a copy, and checks a digest as it copies, since a user's kernel can write anywhere. */
#ifndef WARPQ_WORKER_EXECUTOR_RESIDENTS_H
#define WARPQ_WORKER_EXECUTOR_RESIDENTS_H

#include "worker/executor/runner.h"

/* Before an array is first read in a pass: takes it from the cache, if it is there. */
enum status residents_restore(struct runner *runner, struct task *task, size_t array,
                              struct error *err);

/* Publishes the arrays that have become complete since the last call. */
enum status residents_keep(struct runner *runner, struct task *task, struct error *err);

/* Tells the rank what the executor holds, if that has changed. */
enum status residents_announce(struct depot *depot, struct error *err);

#endif
