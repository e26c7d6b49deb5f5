/* The sums over each vertex's sources. Warps take the entries in even chunks, whoever they belong
 * to, so a hub costs no more than its edges. The offers that most edges want come first, and lie in
 * shared memory: it serves a warp's scattered reads at once, where the cache serves them in turn.
 */
#ifndef WARPQ_KERNELS_OPS_PAGERANK_PULL_CUH
#define WARPQ_KERNELS_OPS_PAGERANK_PULL_CUH

#include "kernels/device/cuda/cooperative.cuh"

extern "C" {
#include "kernels/ops/pagerank/pagerank.h"
}

namespace warpq
{

constexpr int LANE_ENTRIES = 4;
constexpr int TILE_ENTRIES = 32 * LANE_ENTRIES;
constexpr int TILES_IN_FLIGHT = 2;

struct Offers {
    const float *hot;
    uint32_t hot_count;
    const float *all;

    __device__ float of(uint32_t source) const
    {
        source &= ~GRAPH_LAST;
        return source < hot_count ? hot[source] : all[source];
    }
};

__device__ inline uint64_t count_chunks(const pagerank_work &work)
{
    return (work.share.count + PAGERANK_CHUNK - 1) / PAGERANK_CHUNK;
}

/* Each is read once, so it should not push the offers out of the caches. */
template <class T>
__device__ Pack<T, LANE_ENTRIES> load_entries(const T *from, int at, int count, T beyond)
{
    Pack<T, LANE_ENTRIES> entries;
    if (at + LANE_ENTRIES <= count) {
        uint4 bits = __ldcs(reinterpret_cast<const uint4 *>(from + at));
        memcpy(&entries, &bits, sizeof bits);
        return entries;
    }
#pragma unroll
    for (int i = 0; i < LANE_ENTRIES; i++)
        entries.at[i] = at + i < count ? from[at + i] : beyond;
    return entries;
}

/* A warp's way through a chunk. */
struct Summing {
    float *next; /* The open vertex's sum. */
    float open;  /* What its entries have come to so far. */

    __device__ void add(Pack<uint32_t, LANE_ENTRIES> sources, Pack<float, LANE_ENTRIES> values)
    {
        const unsigned lane = lane_in_warp();
        const unsigned earlier = (1U << lane) - 1;
        unsigned closers = 0;
        unsigned closed_before = 0;
        unsigned closed = 0;
        float rest = lane == 0 ? open : 0; /* After the lane's last end of a vertex. */
#pragma unroll
        for (int i = 0; i < LANE_ENTRIES; i++) {
            bool closes = sources.at[i] & GRAPH_LAST;
            unsigned lanes = __ballot_sync(ALL_LANES, closes);
            closers |= lanes;
            closed_before += __popc(lanes & earlier);
            closed += __popc(lanes);
            rest = closes ? 0 : rest + values.at[i];
        }
        unsigned reach = lane - (31 - __clz(closers << (31 - lane) >> (31 - lane) | 1));
#pragma unroll
        for (unsigned distance = 1; distance < 32; distance *= 2)
            if (float other = __shfl_up_sync(ALL_LANES, rest, distance); distance <= reach)
                rest += other;
        float sum = __shfl_up_sync(ALL_LANES, rest, 1);
        sum = lane == 0 ? open : sum;
        float *to = next + closed_before;
#pragma unroll
        for (int i = 0; i < LANE_ENTRIES; i++) {
            sum += values.at[i];
            if (sources.at[i] & GRAPH_LAST) {
                *to++ = sum;
                sum = 0;
            }
        }
        open = __shfl_sync(ALL_LANES, rest, 31);
        next += closed;
    }
};

template <bool WEIGHTED>
__device__ void pull_chunk(const pagerank_work &work, Offers offers, uint64_t chunk)
{
    const uint64_t first = chunk * PAGERANK_CHUNK;
    const int count = int(min(work.share.count - first, uint64_t{PAGERANK_CHUNK}));
    const int own = int(lane_in_warp()) * LANE_ENTRIES;
    Summing summing = {work.at.sums + work.at.chunk_vertices[chunk], 0};
    Pack<uint32_t, LANE_ENTRIES> coming[TILES_IN_FLIGHT];
#pragma unroll
    for (int t = 0; t < TILES_IN_FLIGHT; t++)
        coming[t] =
            load_entries(work.sources + first, t * TILE_ENTRIES + own, count, work.vertices);
#pragma unroll 1
    for (int at = 0; at < count; at += TILES_IN_FLIGHT * TILE_ENTRIES) {
        Pack<uint32_t, LANE_ENTRIES> sources[TILES_IN_FLIGHT];
        Pack<float, LANE_ENTRIES> values[TILES_IN_FLIGHT];
#pragma unroll
        for (int t = 0; t < TILES_IN_FLIGHT; t++) {
            int place = at + t * TILE_ENTRIES + own;
            Pack<float, LANE_ENTRIES> shares = {{1, 1, 1, 1}};
            if constexpr (WEIGHTED)
                shares = load_entries(work.shares + first, place, count, 0.0F);
            sources[t] = coming[t];
            if (at + TILES_IN_FLIGHT * TILE_ENTRIES < count)
                coming[t] =
                    load_entries(work.sources + first, place + TILES_IN_FLIGHT * TILE_ENTRIES,
                                 count, work.vertices);
#pragma unroll
            for (int i = 0; i < LANE_ENTRIES; i++)
                values[t].at[i] = offers.of(sources[t].at[i]) * shares.at[i];
        }
#pragma unroll
        for (int t = 0; t < TILES_IN_FLIGHT; t++)
            summing.add(sources[t], values[t]);
    }
    if (lane_in_warp() == 0)
        work.at.chunk_tails[chunk] = summing.open;
}

/* What the chunks before this one hold of the vertex that it begins with, in a fixed order. */
__device__ inline double sum_tails(const pagerank_work &work, uint64_t chunk, uint32_t vertex)
{
    uint64_t start = max(work.in_starts[vertex], work.share.first) - work.share.first;
    double sum = 0;
    for (uint64_t before = start / PAGERANK_CHUNK; before < chunk; before++)
        sum += work.at.chunk_tails[before];
    return sum;
}

__device__ inline void settle_tails(const pagerank_work &work)
{
    const uint64_t chunks = count_chunks(work);
    const uint32_t *vertices = work.at.chunk_vertices;
    for (uint64_t chunk = thread_in_grid(); chunk <= chunks; chunk += gridDim.x * blockDim.x) {
        uint32_t vertex = vertices[chunk];
        if (chunk == chunks)
            work.at.state->tail = {vertices[0], vertex, sum_tails(work, chunk, vertex)};
        else if (vertices[chunk + 1] > vertex)
            work.at.sums[vertex] = float(work.at.sums[vertex] + sum_tails(work, chunk, vertex));
    }
}

/* `hot` has room for whole packs. */
template <bool WEIGHTED>
__device__ void pull(const pagerank_work &work, float *hot, uint32_t hot_count)
{
    for (uint32_t i = 4 * threadIdx.x; i < hot_count; i += 4 * blockDim.x)
        store_pack(hot + i, load_pack<4>(work.at.offers + i));
    __syncthreads();
    for (uint64_t chunk = warp_in_grid(); chunk < count_chunks(work); chunk += warps_in_grid())
        pull_chunk<WEIGHTED>(work, {hot, hot_count, work.at.offers}, chunk);
    sync_grid();
    settle_tails(work);
}

} // namespace warpq

#endif
