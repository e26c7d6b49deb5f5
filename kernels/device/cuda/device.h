/* What launchers, NCCL and the tracer need of the CUDA back end. */
#ifndef WARPQ_KERNELS_DEVICE_CUDA_DEVICE_H
#define WARPQ_KERNELS_DEVICE_CUDA_DEVICE_H

#include <cuda_runtime_api.h>

#include "kernels/device.h"

/* The stream behind the device's queue. */
cudaStream_t cuda_stream(const struct device *device);

/* A stream that follows what is queued, and then runs beside the queue until `queue_rejoin`. */
enum status cuda_fork(struct device *device, cudaStream_t *side, struct error *err);

enum status cuda_flush_cache(struct device *device, void *memory, struct error *err);

/* WQ_KERNEL_FAULT means that the context is lost for good. */
enum status from_cuda(cudaError_t result, const char *what, struct error *err);

#endif
