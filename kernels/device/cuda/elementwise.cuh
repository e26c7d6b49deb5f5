/* The one kernel behind every op that treats elements one by one. The op gives a body with
 * `apply<N>(i)`, which does the N elements from i, and `WIDEST`, the size of its largest type. */
#ifndef WARPQ_KERNELS_DEVICE_CUDA_ELEMENTWISE_CUH
#define WARPQ_KERNELS_DEVICE_CUDA_ELEMENTWISE_CUH

#include "kernels/device/cuda/types.cuh"

namespace warpq
{

constexpr int ELEMENTWISE_THREADS = 256;

template <class Body> constexpr int elements_per_thread = PACK_BYTES / Body::WIDEST;

/* One pack a thread and no loop: blocks start in order, so the whole card sweeps memory as one
 * front, which DRAM serves best. */
template <class Body>
__global__ void __launch_bounds__(ELEMENTWISE_THREADS)
    elementwise(Body body, uint64_t count, bool aligned)
{
    constexpr int N = elements_per_thread<Body>;
    uint64_t i = (uint64_t{blockIdx.x} * ELEMENTWISE_THREADS + threadIdx.x) * N;
    if (aligned && i + N <= count) {
        body.template apply<N>(i);
        return;
    }
#pragma unroll 1
    for (uint64_t end = i + N < count ? i + N : count; i < end; i++)
        body.template apply<1>(i);
}

template <class Body> cudaError_t launch_elementwise(const op_call *call, Body body)
{
    bool aligned = is_pack_aligned(call->output);
    for (const void *input : call->inputs)
        aligned = aligned && is_pack_aligned(input);
    unsigned blocks = blocks_for(call->count, ELEMENTWISE_THREADS * elements_per_thread<Body>);
    elementwise<<<blocks, ELEMENTWISE_THREADS, 0, cuda_stream(call->device)>>>(body, call->count,
                                                                               aligned);
    return cudaGetLastError();
}

} // namespace warpq

#endif
