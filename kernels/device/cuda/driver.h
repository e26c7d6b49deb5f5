/* The few calls that only the driver has. They are looked up, not linked, so that a CUDA build
 * starts on a machine without one. They are there once the device is open. */
#ifndef WARPQ_KERNELS_DEVICE_CUDA_DRIVER_H
#define WARPQ_KERNELS_DEVICE_CUDA_DRIVER_H

#include <cuda.h>

#include "proto/error.h"

#define DRIVER_CALLS(X)                                                                            \
    X(cuCtxGetCurrent)                                                                             \
    X(cuStreamWriteValue32)                                                                        \
    X(cuModuleLoadData)                                                                            \
    X(cuModuleUnload)                                                                              \
    X(cuModuleGetFunction)                                                                         \
    X(cuModuleGetGlobal)                                                                           \
    X(cuFuncSetAttribute)                                                                          \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor)                                                 \
    X(cuOccupancyMaxActiveClusters)                                                                \
    X(cuLaunchKernel)                                                                              \
    X(cuLaunchCooperativeKernel)

struct cuda_driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define X(call) __typeof__(&call) call;
    DRIVER_CALLS(X)
#undef X
};

extern struct cuda_driver cuda_driver;

enum status cuda_driver_open(struct error *err);

enum status from_driver(CUresult result, const char *what, struct error *err);

#endif
