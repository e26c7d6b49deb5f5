/* The host's end of a task's arrays. */
#ifndef WARPQ_WORKER_EXECUTOR_FILES_H
#define WARPQ_WORKER_EXECUTOR_FILES_H

#include "worker/executor/task.h"

/* Opens the inputs, and gives each array that may be cached its version. */
enum status files_open_sources(struct task *task, struct error *err);

/* Once the task is placed: creates the files of its outputs and of the arrays that it spills. */
enum status files_open_sinks(struct task *task, struct error *err);

/* Once every member has opened them, the spilled arrays' files need no names. */
void files_unlink_spills(const struct task *task);

#endif
