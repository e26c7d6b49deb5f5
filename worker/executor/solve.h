/* Runs a step that iterates: puts its arrays on the device, and lends it the gang and the meter. */
#ifndef WARPQ_WORKER_EXECUTOR_SOLVE_H
#define WARPQ_WORKER_EXECUTOR_SOLVE_H

#include "kernels/solver.h"
#include "worker/executor/runner.h"

/* What each member tells the others. The step has device memory for all of theirs. */
struct solve_note {
    char bytes[SOLVER_NOTE_BYTES];
    uint64_t stops;
};

enum status solve_pass(struct runner *runner, struct task *task, struct pass *pass,
                       struct error *err);

#endif
