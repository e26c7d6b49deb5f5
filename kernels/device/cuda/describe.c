#include "kernels/device/cuda/describe.h"

#include <math.h>

#include "kernels/device/cuda/device.h"
#include "proto/arch.h"
#include "proto/base.h"

enum status cuda_device_count(int *count, struct error *err)
{
    int driver = 0;
    *count = 0;
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0)
        return FAIL(err, WQ_UNAVAILABLE, "this machine has no NVIDIA driver");
    cudaError_t result = cudaGetDeviceCount(count);
    if (result != cudaSuccess || *count == 0)
        return FAIL(err, WQ_UNAVAILABLE, "CUDA finds no usable GPU: %s",
                    cudaGetErrorString(result));
    return WQ_OK;
}

/* As nvidia-smi prints it. */
static void format_uuid(const cudaUUID_t *uuid, char text[GPU_UUID_SIZE])
{
    size_t used = (size_t)snprintf(text, GPU_UUID_SIZE, "GPU");
    for (size_t i = 0; i < sizeof uuid->bytes; i++) {
        bool dash = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
        used += (size_t)snprintf(text + used, GPU_UUID_SIZE - used, "%s%02x", dash ? "-" : "",
                                 (unsigned char)uuid->bytes[i]);
    }
}

enum status cuda_device_list(struct gpu_list *list, struct error *err)
{
    int count = 0;
    TRY(cuda_device_count(&count, err));
    for (list->count = 0; list->count < count && list->count < GPU_MAX_VISIBLE; list->count++) {
        struct cudaDeviceProp properties;
        TRY(from_cuda(cudaGetDeviceProperties(&properties, list->count), "describe a GPU", err));
        format_uuid(&properties.uuid, list->uuids[list->count]);
    }
    return WQ_OK;
}

/* CUDA does not name a link's kind, but only NVLink carries all of its atomic operations. */
static bool is_nvlink(int from, int to)
{
    int atomics = 0;
    return cudaDeviceGetP2PAttribute(&atomics, cudaDevP2PAttrNativeAtomicSupported, from, to) ==
               cudaSuccess &&
           atomics;
}

void cuda_find_peers(struct gpu_info *gpu, int count)
{
    for (int other = 0; other < count && gpu->peer_count < GPU_MAX_PEERS; other++) {
        int reaches = 0;
        struct cudaDeviceProp properties;
        if (other != gpu->ordinal &&
            cudaDeviceCanAccessPeer(&reaches, gpu->ordinal, other) == cudaSuccess && reaches &&
            cudaGetDeviceProperties(&properties, other) == cudaSuccess) {
            gpu->peer_is_nvlink[gpu->peer_count] = is_nvlink(gpu->ordinal, other);
            format_uuid(&properties.uuid, gpu->peers[gpu->peer_count++]);
        }
    }
}

/* Each lane can do a multiply-add, two flops, a clock. */
static enum status find_peak_flops(struct gpu_info *gpu, struct error *err)
{
    int core_khz = 0;
    int ratio = 0;
    TRY(from_cuda(cudaDeviceGetAttribute(&core_khz, cudaDevAttrClockRate, gpu->ordinal),
                  "read the clock", err));
    TRY(from_cuda(
        cudaDeviceGetAttribute(&ratio, cudaDevAttrSingleToDoublePrecisionPerfRatio, gpu->ordinal),
        "read the float64 rate", err));
    const struct arch *arch = arch_of(gpu->major, gpu->minor);
    gpu->peak_float32_per_s =
        arch ? 2e3 * core_khz * arch->float32_lanes * gpu->multiprocessors : NAN;
    gpu->peak_float64_per_s = ratio > 0 ? gpu->peak_float32_per_s / ratio : NAN;
    return WQ_OK;
}

enum status cuda_describe_gpu(struct gpu_info *gpu, struct error *err)
{
    struct cudaDeviceProp properties;
    int memory_khz = 0;
    TRY(from_cuda(cudaGetDeviceProperties(&properties, gpu->ordinal), "describe the GPU", err));
    TRY(from_cuda(cudaDeviceGetAttribute(&memory_khz, cudaDevAttrMemoryClockRate, gpu->ordinal),
                  "read the memory clock", err));
    gpu->flush_bytes = 2 * (uint64_t)properties.l2CacheSize;
    text_copy(gpu->name, sizeof gpu->name, properties.name);
    format_uuid(&properties.uuid, gpu->uuid);
    gpu->major = properties.major;
    gpu->minor = properties.minor;
    gpu->multiprocessors = properties.multiProcessorCount;
    gpu->memory_bytes = properties.totalGlobalMem;
    /* Two transfers a clock, over the whole bus. */
    gpu->peak_bytes_per_s = 2 * 1e3 * memory_khz * properties.memoryBusWidth / 8;
    return find_peak_flops(gpu, err);
}
