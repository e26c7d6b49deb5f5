/* Catches a write that misses its array but not the guest's memory, and so causes no fault. All
 * that lies between the arrays in use is filled with a pattern, and read back after the kernel. */
#ifndef WARPQ_WORKER_GUEST_GUARDS_H
#define WARPQ_WORKER_GUEST_GUARDS_H

#include "worker/executor/task.h"
#include "worker/guest/inspect.h"
#include "worker/guest/launcher.h"

struct guards {
    struct guard *items; /* The caller frees them, after an error too. */
    size_t count;
};

/* `guards` starts zeroed, and may be raised again. */
enum status guards_raise(struct guards *guards, const struct task *task, size_t step,
                         const struct launcher *launcher, struct error *err);

/* WQ_KERNEL_FAULT, naming the nearest of the launcher's arrays, unless `inspect_guards` found
 * nothing. */
enum status guards_judge(uint64_t address, const struct launcher *launcher, struct error *err);

#endif
