/* A user's kernel on the device. A module with variables is loaded anew for each job, so that none
 * carries anything from one job to the next. */
#ifndef WARPQ_WORKER_GUEST_LAUNCHER_H
#define WARPQ_WORKER_GUEST_LAUNCHER_H

#include "kernels/device/cuda/driver.h"
#include "worker/guest/signature.h"

enum { PORTABLE_CLUSTER_BLOCKS = 8, DEFAULT_STACK_BYTES = 1024 };

struct launcher {
    /* Set these, then open it. */
    struct device *device;
    const struct user_kernel *user;
    const struct program *program;
    struct arguments arguments;
    const char *constant_symbols[USER_MAX_CONSTANTS];
    char *arrays[USER_MAX_ARRAYS]; /* Where each of the step's arrays lies, */
    char *copies[OP_MAX_INPUTS];   /* and the stand-in of an input that must not change. */
    char *scratch;

    CUmodule module;
    CUfunction function;
    uint64_t grid[3];
    bool has_run;
    char *passed[USER_MAX_ARRAYS]; /* What the next launch gets. */
    unsigned long long textures[USER_MAX_VALUES];
};

/* Call it again whenever `user` has become another piece. */
enum status launcher_open(struct launcher *launcher, struct error *err);

/* Queues all that gives the first launch its starting state. */
enum status launcher_rewind(struct launcher *launcher, struct error *err);

/* Queues a launch, and swaps the outputs for the next. The grid is not empty. */
enum status launcher_launch(struct launcher *launcher, struct error *err);

/* Short of a fault or of memory, what the driver refuses of a launch is the job's doing. */
enum status from_launch(CUresult result, const char *what, struct error *err);

/* Takes one that never opened. */
void launcher_close(struct launcher *launcher);

#endif
