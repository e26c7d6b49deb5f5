/* Merges two sorted runs along their merge path. One kernel finds where the path crosses into each
 * tile of the result; then a block takes its tile's elements into shared memory, and each thread
 * finds and walks its own stretch of the path there. */
#ifndef WARPQ_KERNELS_OPS_SORT_MERGE_CUH
#define WARPQ_KERNELS_OPS_SORT_MERGE_CUH

#include "kernels/device/cuda/types.cuh"

extern "C" {
#include "kernels/ops/sort/sort.h"
}

namespace warpq
{

constexpr int MERGE_THREADS = 256;

/* An odd number, so that the threads' stretches start in different banks. */
template <class Bits> constexpr int MERGE_EACH = sizeof(Bits) == 8 ? 9 : 15;
template <class Bits> constexpr int MERGE_TILE = MERGE_THREADS *MERGE_EACH<Bits>;
static_assert(MERGE_TILE<uint64_t> >= SORT_MIN_TILE);

static __global__ void split_tiles(sort_merge merge, uint64_t tile, uint64_t tiles)
{
    uint64_t t = thread_in_grid();
    if (t <= tiles)
        merge.splits[t] =
            sort_merge_split(&merge, min(t * tile, merge.counts[0] + merge.counts[1]));
}

template <class Bits>
__global__ void __launch_bounds__(MERGE_THREADS) merge_tiles(const sort_merge merge)
{
    constexpr int EACH = MERGE_EACH<Bits>;
    constexpr int TILE = MERGE_TILE<Bits>;
    __shared__ Bits tile[TILE + EACH + 1]; /* A walk may read on beyond the last element. */
    uint64_t start = uint64_t{blockIdx.x} * TILE;
    int count = int(min(uint64_t{TILE}, merge.counts[0] + merge.counts[1] - start));
    uint64_t split = merge.splits[blockIdx.x];
    int middle = int(merge.splits[blockIdx.x + 1] - split);
    const Bits *first = reinterpret_cast<const Bits *>(merge.runs[0]) + split;
    const Bits *second = reinterpret_cast<const Bits *>(merge.runs[1]) + (start - split) - middle;
    Bits own[EACH];
#pragma unroll
    for (int e = 0, i = threadIdx.x; e < EACH; e++, i += MERGE_THREADS)
        own[e] = i < count ? (i < middle ? first : second)[i] : 0;
#pragma unroll
    for (int e = 0, i = threadIdx.x; e < EACH; e++, i += MERGE_THREADS)
        tile[i] = own[e];
    __syncthreads();

    auto key = [&](Bits bits) { return SORT_KEY(Bits, merge.order, bits); };
    int before = min(int(threadIdx.x) * EACH, count);
    int a = max(before - (count - middle), 0);
    for (int high = min(before, middle); a < high;) {
        int between = (a + high) / 2;
        if (key(tile[between]) <= key(tile[middle + before - 1 - between]))
            a = between + 1;
        else
            high = between;
    }
    int b = middle + before - a;
    Bits bits_a = tile[a], bits_b = tile[b];
    Bits key_a = key(bits_a), key_b = key(bits_b);
#pragma unroll
    for (int e = 0; e < EACH; e++) {
        bool takes_a = a < middle && (b >= count || key_a <= key_b);
        own[e] = takes_a ? bits_a : bits_b;
        Bits next = tile[takes_a ? ++a : ++b];
        Bits next_key = key(next);
        if (takes_a)
            bits_a = next, key_a = next_key;
        else
            bits_b = next, key_b = next_key;
    }
    __syncthreads();
#pragma unroll
    for (int e = 0; e < EACH; e++)
        tile[threadIdx.x * EACH + e] = own[e];
    __syncthreads();
    Bits *to = reinterpret_cast<Bits *>(merge.to) + start;
#pragma unroll
    for (int e = 0, i = threadIdx.x; e < EACH; e++, i += MERGE_THREADS)
        if (i < count)
            to[i] = tile[i];
}

template <class Bits> cudaError_t launch_merge(const sort_merge &merge, cudaStream_t stream)
{
    unsigned tiles = blocks_for(merge.counts[0] + merge.counts[1], MERGE_TILE<Bits>);
    split_tiles<<<blocks_for(tiles + 1, MERGE_THREADS), MERGE_THREADS, 0, stream>>>(
        merge, MERGE_TILE<Bits>, tiles);
    merge_tiles<Bits><<<tiles, MERGE_THREADS, 0, stream>>>(merge);
    return cudaGetLastError();
}

} // namespace warpq

#endif
