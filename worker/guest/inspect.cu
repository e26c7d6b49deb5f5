#include "kernels/device/cuda/types.cuh"

#include <algorithm>

extern "C" {
#include "worker/guest/inspect.h"
}

namespace warpq
{

using Word = unsigned long long;

constexpr unsigned THREADS = 256;

/* Set just before each use, so a user's kernel cannot have spoilt it. */
static __device__ verdict found;

static __device__ Word *word_of(void *field)
{
    return static_cast<Word *>(field);
}

static unsigned blocks_for(uint64_t count)
{
    return unsigned(std::clamp<uint64_t>((count + THREADS - 1) / THREADS, 1, 4096));
}

#define FOR_EACH(i, count)                                                                         \
    for (uint64_t i = blockIdx.x * uint64_t{THREADS} + threadIdx.x; i < (count);                   \
         i += gridDim.x * uint64_t{THREADS})

static __global__ void reset()
{
    found = verdict{0, 0, 0, NOTHING_FOUND, 0, 0};
}

static __global__ void scan_guard(guard guard)
{
    uintptr_t start = reinterpret_cast<uintptr_t>(guard.start);
    uintptr_t first_word = start / PACK_BYTES * PACK_BYTES;
    unsigned four = guard.pattern * 0x01010101u;
    FOR_EACH(w, (start + guard.bytes - first_word + PACK_BYTES - 1) / PACK_BYTES)
    {
        uintptr_t at = first_word + w * PACK_BYTES;
        uint4 word = *reinterpret_cast<const uint4 *>(at);
        if (word.x == four && word.y == four && word.z == four && word.w == four)
            continue;
        for (uintptr_t byte = at; byte < at + PACK_BYTES; byte++) {
            if (byte - start < guard.bytes &&
                *reinterpret_cast<const uint8_t *>(byte) != guard.pattern) {
                atomicMin(word_of(&found.index), Word{byte});
                return;
            }
        }
    }
}

/* A double cannot tell large integers apart, so they keep their exact value beside it. */
struct Element {
    double real;
    __int128 whole;
    bool is_whole;
};

template <class T> static __device__ Element load_as(const void *array, uint64_t i)
{
    Value<T> value = value_of(static_cast<const T *>(array)[i]);
    if constexpr (is_float<T>)
        return {double(value), 0, false};
    else
        return {double(value), value, true};
}

static __device__ Element load(const void *array, dtype type, uint64_t i)
{
    switch (type) {
    case DTYPE_BOOL:
        return load_as<Bool>(array, i);
    case DTYPE_INT8:
        return load_as<int8_t>(array, i);
    case DTYPE_INT16:
        return load_as<int16_t>(array, i);
    case DTYPE_INT32:
        return load_as<int32_t>(array, i);
    case DTYPE_INT64:
        return load_as<int64_t>(array, i);
    case DTYPE_UINT8:
        return load_as<uint8_t>(array, i);
    case DTYPE_UINT16:
        return load_as<uint16_t>(array, i);
    case DTYPE_UINT32:
        return load_as<uint32_t>(array, i);
    case DTYPE_UINT64:
        return load_as<uint64_t>(array, i);
    case DTYPE_FLOAT16:
        return load_as<__half>(array, i);
    case DTYPE_BFLOAT16:
        return load_as<__nv_bfloat16>(array, i);
    case DTYPE_FLOAT32:
        return load_as<float>(array, i);
    default:
        return load_as<double>(array, i);
    }
}

struct Difference {
    double got, want;
    Word error; /* A double's bits. Without a sign they sort as its value does, and NaN last. */
    bool mismatch;
};

static __device__ Difference difference_at(const comparison &c, uint64_t i)
{
    Element got = load(c.got, c.got_dtype, i);
    Element want = load(c.want, c.want_dtype, c.one_wanted ? 0 : i);
    double error = got.real - want.real;
    if (got.is_whole && want.is_whole)
        error = double(got.whole - want.whole);
    else if (got.real == want.real || (isnan(got.real) && isnan(want.real)))
        error = 0;
    bool close =
        error == 0 || (isfinite(error) && fabs(error) <= c.atol + c.rtol * fabs(want.real));
    return {got.real, want.real, Word(__double_as_longlong(error)) << 1 >> 1, !close};
}

static __global__ void compare(comparison c)
{
    Word mismatches = 0, largest = 0, worst = 0;
    FOR_EACH(i, c.count)
    {
        Difference difference = difference_at(c, i);
        mismatches += difference.mismatch;
        largest = max(largest, difference.error);
        worst = max(worst, difference.mismatch ? difference.error : 0);
    }
    for (int step = 16; step > 0; step /= 2) {
        mismatches += __shfl_xor_sync(~0u, mismatches, step);
        largest = max(largest, __shfl_xor_sync(~0u, largest, step));
        worst = max(worst, __shfl_xor_sync(~0u, worst, step));
    }
    if (threadIdx.x % 32 == 0 && largest > 0) {
        atomicAdd(word_of(&found.mismatches), mismatches);
        atomicMax(word_of(&found.max_error), largest);
        atomicMax(word_of(&found.worst_mismatch), worst);
    }
}

static __global__ void locate_worst(comparison c)
{
    FOR_EACH(i, c.count)
    {
        Difference difference = difference_at(c, i);
        if (difference.mismatch && difference.error == *word_of(&found.worst_mismatch)) {
            atomicMin(word_of(&found.index), Word{i});
            return;
        }
    }
}

static __global__ void read_worst(comparison c)
{
    Difference difference = difference_at(c, found.index);
    found.got = difference.got;
    found.want = difference.want;
}

static status fetch(device *device, verdict *verdict, error *err)
{
    TRY(from_cuda(cudaGetLastError(), "check the kernel's work", err));
    TRY(from_cuda(cudaMemcpyFromSymbolAsync(verdict, found, sizeof found, 0, cudaMemcpyDeviceToHost,
                                            cuda_stream(device)),
                  "check the kernel's work", err));
    return device->ops->queue_wait(device, err);
}

} // namespace warpq

using namespace warpq;

extern "C" status inspect_guards(device *device, const guard *guards, size_t count,
                                 uint64_t *address, error *err)
{
    reset<<<1, 1, 0, cuda_stream(device)>>>();
    for (size_t i = 0; i < count; i++)
        scan_guard<<<blocks_for(guards[i].bytes / PACK_BYTES), THREADS, 0, cuda_stream(device)>>>(
            guards[i]);
    TRY(from_cuda(cudaGetLastError(), "check the kernel's work", err));
    return from_cuda(cudaMemcpyFromSymbolAsync(address, found, sizeof *address,
                                               offsetof(verdict, index), cudaMemcpyDeviceToHost,
                                               cuda_stream(device)),
                     "check the kernel's work", err);
}

extern "C" status inspect_values(device *device, const comparison *comparison, verdict *verdict,
                                 error *err)
{
    cudaStream_t stream = cuda_stream(device);
    reset<<<1, 1, 0, stream>>>();
    compare<<<blocks_for(comparison->count), THREADS, 0, stream>>>(*comparison);
    TRY(fetch(device, verdict, err));
    if (verdict->mismatches == 0)
        return WQ_OK;
    locate_worst<<<blocks_for(comparison->count), THREADS, 0, stream>>>(*comparison);
    read_worst<<<1, 1, 0, stream>>>(*comparison);
    return fetch(device, verdict, err);
}
