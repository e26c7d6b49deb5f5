#include "kernels/device/cuda/types.cuh"

#include <algorithm>
#include <cub/block/block_reduce.cuh>

extern "C" {
#include "worker/guest/inspect.h"
}

namespace warpq
{

constexpr unsigned THREADS = 256;
constexpr unsigned MAX_BLOCKS = 1024;

static unsigned blocks_for(uint64_t count)
{
    return unsigned(std::clamp<uint64_t>((count + THREADS - 1) / THREADS, 1, MAX_BLOCKS));
}

#define FOR_EACH(i, count)                                                                         \
    for (uint64_t i = blockIdx.x * uint64_t{THREADS} + threadIdx.x; i < (count);                   \
         i += gridDim.x * uint64_t{THREADS})

/* Errors are a double's bits. Without a sign they sort as its value does, and NaN last. */
struct Finding {
    uint64_t mismatches, largest_error;
    uint64_t worst_error, index; /* Of the first among the worst mismatches. */
};

#define NO_FINDING (Finding{0, 0, 0, NOTHING_FOUND})

/* Each block of a check overwrites its own, so it does not matter what a user's kernel left. */
static __device__ Finding by_block[MAX_BLOCKS];

struct Merge {
    __device__ Finding operator()(Finding a, Finding b) const
    {
        bool a_is_worse =
            a.worst_error != b.worst_error ? a.worst_error > b.worst_error : a.index < b.index;
        return {a.mismatches + b.mismatches, max(a.largest_error, b.largest_error),
                max(a.worst_error, b.worst_error), a_is_worse ? a.index : b.index};
    }
};

/* Only the first thread gets the result. */
static __device__ Finding merge_threads(Finding own)
{
    using Reduce = cub::BlockReduce<Finding, THREADS>;
    __shared__ Reduce::TempStorage storage;
    return Reduce(storage).Reduce(own, Merge{});
}

static __device__ void note(Finding own)
{
    Finding all = merge_threads(own);
    if (threadIdx.x == 0)
        by_block[blockIdx.x] = all;
}

static __device__ Finding merge_blocks(unsigned blocks)
{
    Finding own = NO_FINDING;
    for (unsigned block = threadIdx.x; block < blocks; block += THREADS)
        own = Merge{}(own, by_block[block]);
    return merge_threads(own);
}

/* A launch costs more than a guard does, so one takes many. */
struct Guards {
    static constexpr size_t MOST = 32;
    guard items[MOST];
    size_t count;

    Guards(const guard *first, size_t left) : items{}, count(std::min(left, MOST))
    {
        std::copy_n(first, count, items);
    }
};

static unsigned blocks_for(const guard *guards, size_t count)
{
    uint64_t longest = 0;
    for (size_t i = 0; i < count; i++)
        longest = std::max(longest, guards[i].bytes);
    return blocks_for(longest / PACK_BYTES);
}

/* Shares the guards out: `whole` gets each aligned word inside one, and `edge` each other byte. */
template <class Whole, class Edge>
static __device__ void visit(const Guards &guards, Whole whole, Edge edge)
{
    for (const guard *guard = guards.items; guard < guards.items + guards.count; guard++) {
        uint64_t head = min(guard->bytes, -reinterpret_cast<uintptr_t>(guard->start) % PACK_BYTES);
        uint64_t words = (guard->bytes - head) / PACK_BYTES;
        FOR_EACH(w, words)
        {
            whole(guard->start + head + w * PACK_BYTES, guard->pattern);
        }
        FOR_EACH(b, guard->bytes - words * PACK_BYTES)
        {
            edge(guard->start + b + (b < head ? 0 : words * PACK_BYTES), guard->pattern);
        }
    }
}

static __global__ void fill_guards(const __grid_constant__ Guards guards)
{
    auto whole = [](char *at, uint8_t pattern) {
        unsigned four = pattern * 0x01010101u;
        *reinterpret_cast<uint4 *>(at) = {four, four, four, four};
    };
    visit(guards, whole, [](char *at, uint8_t pattern) { *at = char(pattern); });
}

static __global__ void scan_guards(const __grid_constant__ Guards guards, bool continues)
{
    Finding own = continues && threadIdx.x == 0 ? by_block[blockIdx.x] : NO_FINDING;
    auto edge = [&](const char *at, uint8_t pattern) {
        if (uint8_t(*at) != pattern)
            own.index = min(own.index, reinterpret_cast<uintptr_t>(at));
    };
    auto whole = [&](const char *at, uint8_t pattern) {
        unsigned four = pattern * 0x01010101u;
        uint4 word = *reinterpret_cast<const uint4 *>(at);
        if (word.x != four || word.y != four || word.z != four || word.w != four)
            for (unsigned b = 0; b < PACK_BYTES; b++)
                edge(at + b, pattern);
    };
    visit(guards, whole, edge);
    note(own);
}

static __global__ void report_guards(unsigned blocks, uint64_t *address)
{
    Finding all = merge_blocks(blocks);
    if (threadIdx.x == 0)
        *address = all.index;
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
    uint64_t error;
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
    return {got.real, want.real, uint64_t(__double_as_longlong(error)) << 1 >> 1, !close};
}

static __global__ void compare(comparison c)
{
    Finding own = NO_FINDING;
    FOR_EACH(i, c.count)
    {
        Difference difference = difference_at(c, i);
        own.largest_error = max(own.largest_error, difference.error);
        if (difference.mismatch)
            own = Merge{}(own, {1, 0, difference.error, i});
    }
    note(own);
}

static __global__ void report_values(comparison c, unsigned blocks, verdict *verdict)
{
    Finding all = merge_blocks(blocks);
    if (threadIdx.x > 0)
        return;
    Difference worst = all.mismatches > 0 ? difference_at(c, all.index) : Difference{};
    *verdict = {all.mismatches, __longlong_as_double(static_cast<long long>(all.largest_error)),
                all.index,      worst.got,
                worst.want,     all.worst_error};
}

/* Else each is loaded at its first launch, which may wait for the user's kernel before it. */
static cudaError_t load_comparisons()
{
    cudaFuncAttributes unused;
    cudaError_t result = cudaFuncGetAttributes(&unused, compare);
    return result == cudaSuccess ? cudaFuncGetAttributes(&unused, report_values) : result;
}

} // namespace warpq

using namespace warpq;

extern "C" status inspect_fill_guards(device *device, const guard *guards, size_t count, error *err)
{
    static const cudaError_t loaded = load_comparisons();
    TRY(from_cuda(loaded, "load the checks", err));
    for (size_t i = 0; i < count; i += Guards::MOST)
        fill_guards<<<blocks_for(guards, count), THREADS, 0, cuda_stream(device)>>>(
            Guards(guards + i, count - i));
    return from_cuda(cudaGetLastError(), "fill the guards", err);
}

extern "C" status inspect_guards(device *device, const guard *guards, size_t count,
                                 uint64_t *address, error *err)
{
    cudaStream_t stream = cuda_stream(device);
    unsigned blocks = blocks_for(guards, count);
    for (size_t i = 0; i < count; i += Guards::MOST)
        scan_guards<<<blocks, THREADS, 0, stream>>>(Guards(guards + i, count - i), i > 0);
    report_guards<<<1, THREADS, 0, stream>>>(blocks, address);
    return from_cuda(cudaGetLastError(), "check the kernel's work", err);
}

extern "C" status inspect_values(device *device, const comparison *comparison, verdict *verdict,
                                 error *err)
{
    cudaStream_t stream = cuda_stream(device);
    unsigned blocks = blocks_for(comparison->count);
    compare<<<blocks, THREADS, 0, stream>>>(*comparison);
    report_values<<<1, THREADS, 0, stream>>>(*comparison, blocks, verdict);
    return from_cuda(cudaGetLastError(), "check the kernel's work", err);
}
