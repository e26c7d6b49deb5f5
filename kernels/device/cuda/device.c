#include "kernels/device/cuda/device.h"

#include <assert.h>

#include "kernels/device/cuda/describe.h"
#include "kernels/device/cuda/driver.h"
#include "proto/base.h"

struct cuda_device {
    struct device base;
    cudaStream_t queue, side;
    cudaEvent_t junction; /* Of those two. */
    cudaStream_t lanes[DEVICE_MAX_LANES];
    uint64_t marks;
    _Atomic uint32_t *reached; /* Pinned. The card writes the low half of each mark here. */
};

static struct cuda_device *self(const struct device *device)
{
    return CONTAINER_OF(device, struct cuda_device, base);
}

cudaStream_t cuda_stream(const struct device *device)
{
    return self(device)->queue;
}

static enum status status_of(cudaError_t result)
{
    switch (result) {
    case cudaErrorMemoryAllocation:
        return WQ_OUT_OF_MEMORY;
    case cudaErrorInvalidConfiguration:
    case cudaErrorLaunchOutOfResources:
    case cudaErrorCooperativeLaunchTooLarge:
    case cudaErrorNoKernelImageForDevice:
        return WQ_BAD_LAUNCH;
    case cudaErrorIllegalAddress:
    case cudaErrorMisalignedAddress:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorIllegalInstruction:
    case cudaErrorInvalidPc:
    case cudaErrorHardwareStackError:
    case cudaErrorAssert:
    case cudaErrorLaunchFailure:
    case cudaErrorLaunchTimeout:
        return WQ_KERNEL_FAULT;
    default:
        return WQ_INTERNAL;
    }
}

enum status from_cuda(cudaError_t result, const char *what, struct error *err)
{
    if (result == cudaSuccess)
        return WQ_OK;
    (void)cudaGetLastError(); /* Or the next launch would be blamed for it. */
    error_set(err, status_of(result), "cannot %s: %s (%s)", what, cudaGetErrorString(result),
              cudaGetErrorName(result));
    return error_status(err);
}

static uint64_t cuda_free_bytes(struct device *device)
{
    (void)device;
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    return cudaMemGetInfo(&free_bytes, &total_bytes) == cudaSuccess ? free_bytes : 0;
}

static enum status cuda_alloc(struct device *device, uint64_t bytes, void **memory,
                              struct error *err)
{
    (void)device;
    return from_cuda(cudaMalloc(memory, bytes), "allocate device memory", err);
}

static void cuda_release(struct device *device, void *memory)
{
    (void)device;
    (void)cudaFree(memory);
}

static enum status cuda_alloc_staging(struct device *device, uint64_t bytes, void **memory,
                                      struct error *err)
{
    (void)device;
    return from_cuda(cudaHostAlloc(memory, bytes, cudaHostAllocDefault), "pin host memory", err);
}

/* The current device is a property of the thread. */
static enum status select_gpu(const struct device *device, struct error *err)
{
    return from_cuda(cudaSetDevice(device->gpu.ordinal), "select the GPU", err);
}

static enum status copy_on(cudaStream_t stream, enum copy_direction direction, void *to,
                           const void *from, uint64_t bytes, struct error *err)
{
    static const enum cudaMemcpyKind kinds[] = {[COPY_IN] = cudaMemcpyHostToDevice,
                                                [COPY_OUT] = cudaMemcpyDeviceToHost,
                                                [COPY_WITHIN] = cudaMemcpyDeviceToDevice};
    return from_cuda(cudaMemcpyAsync(to, from, bytes, kinds[direction], stream), "start a copy",
                     err);
}

static enum status cuda_copy(struct device *device, int lane, enum copy_direction direction,
                             void *to, const void *from, uint64_t bytes, struct error *err)
{
    TRY(select_gpu(device, err));
    return copy_on(self(device)->lanes[lane], direction, to, from, bytes, err);
}

static enum status cuda_queue_copy(struct device *device, enum copy_direction direction, void *to,
                                   const void *from, uint64_t bytes, struct error *err)
{
    return copy_on(cuda_stream(device), direction, to, from, bytes, err);
}

static enum status cuda_mark(struct device *device, uint64_t *mark, struct error *err)
{
    struct cuda_device *cuda = self(device);
    TRY(from_driver(cuda_driver.cuStreamWriteValue32(cuda->queue, (uintptr_t)cuda->reached,
                                                     (uint32_t)(cuda->marks + 1), 0),
                    "mark the queue", err));
    *mark = ++cuda->marks;
    return WQ_OK;
}

static bool cuda_reached(struct device *device, uint64_t mark)
{
    return mark == 0 || (int32_t)(*self(device)->reached - (uint32_t)mark) >= 0;
}

static enum status cuda_check(struct device *device, struct error *err)
{
    TRY(select_gpu(device, err));
    cudaError_t result = cudaStreamQuery(cuda_stream(device));
    return result == cudaErrorNotReady ? WQ_OK : from_cuda(result, "finish a kernel", err);
}

static enum status cuda_lane_wait(struct device *device, int lane, struct error *err)
{
    return from_cuda(cudaStreamSynchronize(self(device)->lanes[lane]), "finish a copy", err);
}

static enum status cuda_zero(struct device *device, void *memory, uint64_t bytes, struct error *err)
{
    return from_cuda(cudaMemsetAsync(memory, 0, bytes, cuda_stream(device)), "clear device memory",
                     err);
}

static enum status cuda_queue_wait(struct device *device, struct error *err)
{
    return from_cuda(cudaStreamSynchronize(cuda_stream(device)), "finish a kernel", err);
}

static enum status follow(struct cuda_device *cuda, cudaStream_t leader, cudaStream_t follower,
                          struct error *err)
{
    TRY(from_cuda(cudaEventRecord(cuda->junction, leader), "record an event", err));
    return from_cuda(cudaStreamWaitEvent(follower, cuda->junction, 0), "order two streams", err);
}

enum status cuda_fork(struct device *device, cudaStream_t *side, struct error *err)
{
    *side = self(device)->side;
    return follow(self(device), self(device)->queue, *side, err);
}

static enum status cuda_rejoin(struct device *device, struct error *err)
{
    return follow(self(device), self(device)->side, self(device)->queue, err);
}

static enum status create_stream(cudaStream_t *stream, struct error *err)
{
    return from_cuda(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking), "create a stream",
                     err);
}

/* Its blocks go first, or an exchange would wait for the kernel that should hide it. */
static enum status create_side(struct cuda_device *cuda, struct error *err)
{
    int least = 0;
    int greatest = 0;
    TRY(from_cuda(cudaDeviceGetStreamPriorityRange(&least, &greatest), "read priorities", err));
    TRY(from_cuda(cudaStreamCreateWithPriority(&cuda->side, cudaStreamNonBlocking, greatest),
                  "create a stream", err));
    return from_cuda(cudaEventCreateWithFlags(&cuda->junction, cudaEventDisableTiming),
                     "create an event", err);
}

enum status cuda_device_open(int ordinal, int lanes, struct device **device, struct error *err)
{
    static const struct device_ops ops = {
        .free_bytes = cuda_free_bytes,
        .alloc = cuda_alloc,
        .release = cuda_release,
        .alloc_staging = cuda_alloc_staging,
        .lane_copy = cuda_copy,
        .lane_wait = cuda_lane_wait,
        .queue_zero = cuda_zero,
        .queue_flush_cache = cuda_flush_cache,
        .queue_copy = cuda_queue_copy,
        .queue_rejoin = cuda_rejoin,
        .queue_mark = cuda_mark,
        .queue_reached = cuda_reached,
        .queue_check = cuda_check,
        .queue_wait = cuda_queue_wait,
    };
    static struct cuda_device cuda = {.base = {.ops = &ops, .backend = BACKEND_CUDA}};
    assert(lanes <= DEVICE_MAX_LANES);

    int count = 0;
    TRY(cuda_device_count(&count, err));
    TRY(cuda_driver_open(err));
    cuda.base.gpu.ordinal = ordinal;
    TRY(select_gpu(&cuda.base, err));
    TRY(cuda_describe_gpu(&cuda.base.gpu, err));
    cuda_find_peers(&cuda.base.gpu, count);
    TRY(create_stream(&cuda.queue, err));
    TRY(create_side(&cuda, err));
    for (int lane = 0; lane < lanes; lane++)
        TRY(create_stream(&cuda.lanes[lane], err));
    void *word = NULL;
    TRY(cuda_alloc_staging(&cuda.base, sizeof *cuda.reached, &word, err));
    cuda.reached = word;
    *cuda.reached = 0;
    *device = &cuda.base;
    return WQ_OK;
}
