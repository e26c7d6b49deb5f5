/* One cooperative launch reduces a chunk: every block folds its share, the grid synchronises, and
 * the first block merges the blocks' results into the running one. No atomics, so no luck in the
 * order of additions. */
#include <algorithm>
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include "kernels/device/cuda/types.cuh"

extern "C" {
#include "kernels/ops/reduce/reduce.h"
}

namespace warpq
{
namespace cg = cooperative_groups;

constexpr int THREADS = 512;
constexpr int WARPS = THREADS / 32;
constexpr int LOADS_IN_FLIGHT = 4;

/* One thread's running result, in the cheapest type that loses nothing. */
template <class T, reduce_how HOW> struct Fold {
    static constexpr bool EXTREME = HOW == REDUCE_MIN || HOW == REDUCE_MAX;
    using Total = std::conditional_t<HOW == REDUCE_SUM && !is_float<T>, uint64_t, double>;
    using Running = std::conditional_t<EXTREME, Value<T>, Total>;

    Running running;
    double origin; /* Std measures from a sample, so that a large mean costs no digits. */
    double squares = 0;
    uint64_t count = 0;

    __device__ explicit Fold(T sample)
        : running(EXTREME ? Running(value_of(sample)) : Running(0)), origin(value_of(sample))
    {
    }

    template <int N> __device__ void add(Pack<T, N> pack)
    {
        count += N;
#pragma unroll
        for (int k = 0; k < N; k++) {
            auto x = static_cast<Running>(value_of(pack.at[k]));
            if constexpr (EXTREME) {
                bool better = HOW == REDUCE_MIN ? x < running : x > running;
                running = better || x != x ? x : running;
            } else if constexpr (HOW == REDUCE_STD) {
                running += x - origin;
                squares += (x - origin) * (x - origin);
            } else {
                running += x;
            }
        }
    }

    __device__ partial result() const
    {
        partial part = {count, {}, 0};
        if constexpr (HOW == REDUCE_STD) {
            double offset = running / static_cast<double>(count);
            double spread = squares - running * offset;
            part.value.real = origin + offset;
            part.squares = spread < 0 ? 0 : spread;
        } else if constexpr (std::is_floating_point_v<Running>) {
            part.value.real = running;
        } else {
            part.value.uint = static_cast<uint64_t>(running);
        }
        return part;
    }
};

/* The result is right in thread 0. */
template <class Merge> __device__ partial merge_block(partial mine, Merge merge)
{
    __shared__ partial of_warp[WARPS];
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    mine = cg::reduce(warp, mine, merge);
    if (warp.thread_rank() == 0)
        of_warp[warp.meta_group_rank()] = mine;
    __syncthreads();
    if (warp.meta_group_rank() == 0)
        mine = cg::reduce(warp, threadIdx.x < WARPS ? of_warp[threadIdx.x] : partial{}, merge);
    return mine;
}

/* `head` elements come before the first aligned pack. */
template <class T, reduce_how HOW>
__device__ partial fold_share(const T *x, uint64_t count, uint64_t head)
{
    constexpr int N = PACK_BYTES / sizeof(T);
    constexpr int TILE = THREADS * LOADS_IN_FLIGHT;
    const T *body = x + head;
    uint64_t packs = (count - head) / N;
    uint64_t p = uint64_t{blockIdx.x} * TILE + threadIdx.x;
    Fold<T, HOW> fold(p < packs ? body[p * N] : x[0]);

    for (; p + TILE - THREADS < packs; p += uint64_t{gridDim.x} * TILE) {
        Pack<T, N> loaded[LOADS_IN_FLIGHT];
#pragma unroll
        for (int u = 0; u < LOADS_IN_FLIGHT; u++)
            loaded[u] = load_pack<N>(body + (p + u * THREADS) * N);
#pragma unroll
        for (int u = 0; u < LOADS_IN_FLIGHT; u++)
            fold.add(loaded[u]);
    }
    for (; p < packs; p += THREADS)
        fold.add(load_pack<N>(body + p * N));

    /* Fewer than a pack's elements lie loose at each end. */
    if (blockIdx.x == 0 && threadIdx.x < count - packs * N)
        fold.add(load_pack<1>(x + threadIdx.x + (threadIdx.x < head ? 0 : packs * N)));
    return fold.result();
}

template <class T, reduce_how HOW>
__global__ void __launch_bounds__(THREADS)
    reduce(const T *x, uint64_t count, uint64_t head, partial *of_block, partial *total)
{
    auto merge = [](partial a, partial b) { return partial_merge(HOW, kind_of<T>, a, b); };
    partial mine = merge_block(fold_share<T, HOW>(x, count, head), merge);
    if (threadIdx.x == 0)
        of_block[blockIdx.x] = mine;

    cg::this_grid().sync();
    if (blockIdx.x != 0)
        return;

    mine = partial{};
    for (unsigned block = threadIdx.x; block < gridDim.x; block += THREADS)
        mine = merge(mine, of_block[block]);
    mine = merge_block(mine, merge);
    if (threadIdx.x == 0)
        *total = merge(*total, mine);
}

template <class Out>
__global__ void reduce_finish(reduce_how how, enum dtype_kind kind, const partial *partials,
                              uint64_t count, Out *out)
{
    *out = element_of_scalar<Out>(partials_finish(how, kind, partials, count));
}

template <class T, reduce_how HOW> static cudaError_t launch(const op_call *call)
{
    int blocks_per_sm = 0;
    cudaError_t result =
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_per_sm, reduce<T, HOW>, THREADS, 0);
    if (result != cudaSuccess)
        return result;
    uint64_t tiles = (call->count * sizeof(T) - 1) / (THREADS * LOADS_IN_FLIGHT * PACK_BYTES) + 1;
    uint64_t resident = static_cast<uint64_t>(blocks_per_sm) * call->device->gpu.multiprocessors;
    auto blocks = static_cast<unsigned>(std::min({tiles, resident, uint64_t{REDUCE_MAX_PARTS}}));

    const void *x = call->inputs[0];
    uint64_t count = call->count;
    uint64_t head = std::min(count, -reinterpret_cast<uintptr_t>(x) % PACK_BYTES / sizeof(T));
    void *of_block = call->scratch;
    void *total = call->output;
    void *args[] = {&x, &count, &head, &of_block, &total};
    return cudaLaunchCooperativeKernel((const void *)reduce<T, HOW>, blocks, THREADS, args, 0,
                                       cuda_stream(call->device));
}

static status run(const op_call *call, error *err)
{
    reduce_how how = static_cast<const reduce_params *>(call->params)->how;
    cudaError_t result = with_type(call->input_dtypes[0], [&](auto zero) {
        using T = decltype(zero);
        cudaError_t (*const launchers[])(const op_call *) = {
            launch<T, REDUCE_SUM>, launch<T, REDUCE_MIN>, launch<T, REDUCE_MAX>,
            launch<T, REDUCE_MEAN>, launch<T, REDUCE_STD>};
        return launchers[how](call);
    });
    return from_cuda(result, "launch reduce", err);
}

static status finish(const op_call *call, error *err)
{
    reduce_how how = static_cast<const reduce_params *>(call->params)->how;
    cudaError_t result = with_type(call->output_dtype, [&](auto zero) {
        reduce_finish<<<1, 1, 0, cuda_stream(call->device)>>>(
            how, dtype_kind(call->input_dtypes[0]), static_cast<const partial *>(call->inputs[0]),
            call->count, static_cast<decltype(zero) *>(call->output));
        return cudaGetLastError();
    });
    return from_cuda(result, "launch reduce_finish", err);
}

} // namespace warpq

extern "C" const op_kernels reduce_cuda = {warpq::run, warpq::finish};
