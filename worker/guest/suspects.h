/* Mistakes that a launch seems to make. None is refused: the kernel may never reach that code. */
#ifndef WARPQ_WORKER_GUEST_SUSPECTS_H
#define WARPQ_WORKER_GUEST_SUSPECTS_H

#include <cuda_runtime_api.h>
#include <stdio.h>

#include "worker/guest/program.h"

/* Writes a warning for each that the job could mend. */
void suspects_warn(const json_t *kernel, const struct user_kernel *user, FILE *log);

/* The likeliest to have caused that fault, or NULL. */
const char *suspects_explain(const json_t *kernel, const struct user_kernel *user,
                             cudaError_t fault);

#endif
