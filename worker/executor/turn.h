/* When a task may use the device's queue. Until then it can read ahead, and be taken back at no
 * cost. The queue is kept just long enough that the device never waits for us. */
#ifndef WARPQ_WORKER_EXECUTOR_TURN_H
#define WARPQ_WORKER_EXECUTOR_TURN_H

#include "worker/executor/runner.h"

/* Until at most so many earlier tasks are still to be reported. */
enum status turn_await_earlier(struct runner *runner, struct task *task, int most,
                               struct error *err);

/* Before the task's first call to the device. */
enum status turn_await_preparing(struct runner *runner, struct task *task, struct error *err);

/* Before anything is queued for the task. Once it has its turn, this only checks its fate. */
enum status turn_take(struct runner *runner, struct task *task, struct error *err);

/* Before a user's kernel. A guest's task may have queued the brief work that leads up to it ahead
 * of its turn. */
enum status turn_take_for_user(struct runner *runner, struct task *task, struct error *err);

/* Sets the task's mark after all that it has queued. It needs no turn if that is nothing. */
enum status turn_mark(struct runner *runner, struct task *task, struct error *err);

/* The task will queue no more. */
enum status turn_end(struct runner *runner, struct task *task, struct error *err);

#endif
