#include "worker/measure/occupancy.h"

#include <cuda_occupancy.h>
#include <math.h>

#include "kernels/device/cuda/device.h"

static cudaOccDeviceProp card;

enum status occupancy_learn_device(int ordinal, struct error *err)
{
    struct cudaDeviceProp properties;
    TRY(from_cuda(cudaGetDeviceProperties(&properties, ordinal), "describe the GPU", err));
    card = (cudaOccDeviceProp){
        .computeMajor = properties.major,
        .computeMinor = properties.minor,
        .maxThreadsPerBlock = properties.maxThreadsPerBlock,
        .maxThreadsPerMultiprocessor = properties.maxThreadsPerMultiProcessor,
        .regsPerBlock = properties.regsPerBlock,
        .regsPerMultiprocessor = properties.regsPerMultiprocessor,
        .warpSize = properties.warpSize,
        .sharedMemPerBlock = properties.sharedMemPerBlock,
        .sharedMemPerMultiprocessor = properties.sharedMemPerMultiprocessor,
        .numSms = properties.multiProcessorCount,
        .sharedMemPerBlockOptin = properties.sharedMemPerBlockOptin,
        .reservedSharedMemPerBlock = properties.reservedSharedMemPerBlock,
    };
    return WQ_OK;
}

/* On a tie, the limit that no change to the kernel could lift is the one to name. */
static const char *limiter_of(unsigned factors)
{
    if (factors & OCC_LIMIT_WARPS)
        return "warps";
    if (factors & OCC_LIMIT_REGISTERS)
        return "registers";
    return factors & OCC_LIMIT_SHARED_MEMORY ? "shared_memory" : "blocks";
}

void occupancy_compute(struct launch_shape *shape, int carveout_percent)
{
    /* The kernel ran, so it had opted in to whatever shared memory it took. */
    cudaOccFuncAttributes kernel = {.maxThreadsPerBlock = card.maxThreadsPerBlock,
                                    .numRegs = shape->registers,
                                    .shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN,
                                    .maxDynamicSharedSizeBytes = (size_t)shape->shared_bytes,
                                    .numBlockBarriers = 1};
    cudaOccDeviceState state = {.carveoutConfig = carveout_percent};
    cudaOccResult result;
    int threads = shape->block[0] * shape->block[1] * shape->block[2];
    shape->occupancy = NAN;
    if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &card, &kernel, &state, threads,
                                                (size_t)shape->shared_bytes) != CUDA_OCC_SUCCESS)
        return;
    int warps = (threads + card.warpSize - 1) / card.warpSize;
    shape->blocks_per_sm = result.activeBlocksPerMultiprocessor;
    shape->occupancy =
        (double)(shape->blocks_per_sm * warps * card.warpSize) / card.maxThreadsPerMultiprocessor;
    shape->limiter = limiter_of(result.limitingFactors);
}
