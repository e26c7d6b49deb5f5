#include "kernels/device/cuda/types.cuh"

namespace warpq
{

static __global__ void nothing()
{
}

} // namespace warpq

extern "C" status cuda_launch_nothing(device *device, error *err)
{
    warpq::nothing<<<1, 1, 0, cuda_stream(device)>>>();
    return from_cuda(cudaGetLastError(), "launch an empty kernel", err);
}
