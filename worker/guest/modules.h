/* Modules that stay loaded between jobs. Loading and unloading one takes longer than many kernels
 * do. Only those that remember nothing of a job may be kept. */
#ifndef WARPQ_WORKER_GUEST_MODULES_H
#define WARPQ_WORKER_GUEST_MODULES_H

#include "kernels/device/cuda/driver.h"
#include "worker/guest/program.h"

bool module_may_stay(const struct program *program);

/* The module is the caller's alone until it is put back. */
CUresult module_take(const struct program *program, CUmodule *module);
void module_put_back(const struct program *program, CUmodule module);

#endif
