/* What the CUDA runtime says of the visible cards. */
#ifndef WARPQ_KERNELS_DEVICE_CUDA_DESCRIBE_H
#define WARPQ_KERNELS_DEVICE_CUDA_DESCRIBE_H

#include "kernels/device.h"

/* `gpu` has its ordinal. The first fills in all but its peers, and the second those, from among
 * the `count` visible cards. */
enum status cuda_describe_gpu(struct gpu_info *gpu, struct error *err);
void cuda_find_peers(struct gpu_info *gpu, int count);

#endif
