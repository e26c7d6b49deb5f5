/* One block a multiprocessor, so that it has all of the shared memory. Sums are added in a fixed
 * order, and a job gives the same bits every time. */
#include "kernels/ops/pagerank/pull.cuh"

namespace warpq
{

constexpr int THREADS = 1024;

/* Shared memory and the first-level cache are one, and reads that miss both wait in the cache. On
 * an H200, leaving it nothing was a third slower, and 96 KiB a little. Check with
 * `tests/bench/run pagerank`. */
constexpr int BYTES_LEFT_TO_CACHE = 32 << 10;

struct Launch {
    pagerank_work work;
    uint32_t hot_count;
};

__device__ pagerank_totals sum_over_warp(pagerank_totals totals)
{
    return merge_over_warp(totals, [](pagerank_totals own, auto theirs) {
        return pagerank_totals{own.change + theirs(own.change), own.sunk + theirs(own.sunk)};
    });
}

/* Gives every thread the same. It waits for the grid. */
__device__ pagerank_totals sum_over_grid(pagerank_totals own, pagerank_totals *block_totals)
{
    __shared__ pagerank_totals warp_totals[THREADS / 32];
    __shared__ pagerank_totals all;
    own = sum_over_warp(own);
    if (lane_in_warp() == 0)
        warp_totals[threadIdx.x / 32] = own;
    __syncthreads();
    if (threadIdx.x < 32) {
        own = sum_over_warp(threadIdx.x < THREADS / 32 ? warp_totals[threadIdx.x]
                                                       : pagerank_totals{});
        if (threadIdx.x == 0)
            block_totals[blockIdx.x] = own;
    }
    sync_grid();
    if (threadIdx.x < 32) {
        own = {};
        for (unsigned block = threadIdx.x; block < gridDim.x; block += 32)
            own = {own.change + block_totals[block].change, own.sunk + block_totals[block].sunk};
        own = sum_over_warp(own);
        if (threadIdx.x == 0)
            all = own;
    }
    __syncthreads();
    return all;
}

__device__ pagerank_totals start(const pagerank_work &work)
{
    const unsigned threads = gridDim.x * THREADS;
    for (uint64_t chunk = thread_in_grid(); chunk <= count_chunks(work); chunk += threads)
        work.at.chunk_vertices[chunk] =
            graph_vertex_of(work.in_starts, work.vertices,
                            work.share.first + min(chunk * PAGERANK_CHUNK, work.share.count));
    pagerank_totals totals = {};
    for (uint32_t vertex = thread_in_grid(); vertex < work.vertices; vertex += threads)
        pagerank_start(&work, vertex, &totals);
    if (thread_in_grid() == 0)
        work.at.offers[work.vertices] = 0;
    return sum_over_grid(totals, work.at.block_totals);
}

__device__ pagerank_totals update(const pagerank_work &work, double sunk)
{
    const double base = pagerank_base(&work, sunk);
    pagerank_totals totals = {};
    for (uint32_t vertex = thread_in_grid(); vertex < work.vertices; vertex += gridDim.x * THREADS)
        pagerank_update(&work, vertex, base, &totals);
    return sum_over_grid(totals, work.at.block_totals);
}

template <bool WEIGHTED>
__global__ void __launch_bounds__(THREADS, 1) pagerank(const __grid_constant__ Launch launch)
{
    extern __shared__ Pack<float, 4> hot[];
    const pagerank_work &work = launch.work;
    const bool leads = thread_in_grid() == 0;
    Slice slice;
    pagerank_state state = work.starts ? pagerank_state{0, start(work)} : *work.at.state;
    for (bool goes_on = true; goes_on && !pagerank_is_over(&work.params, &state);) {
        if (work.pulls)
            pull<WEIGHTED>(work, hot->at, launch.hot_count);
        if (!work.updates)
            break;
        if (leads) {
            pagerank_add_tails(&work);
            work.at.state->late = slice.is_up();
        }
        sync_grid();
        goes_on = work.pulls && !work.at.state->late;
        state.totals = update(work, state.totals.sunk);
        state.iterations++;
    }
    if (leads) {
        work.at.state->iterations = state.iterations;
        work.at.state->totals = state.totals;
    }
    if (pagerank_is_over(&work.params, &state))
        for (uint32_t i = thread_in_grid(); i < work.vertices; i += gridDim.x * THREADS)
            work.output[i] = work.at.ranks[work.places[i]];
}

static cudaError_t launch(const pagerank_work &work, const device *card)
{
    auto *kernel = work.shares ? pagerank<true> : pagerank<false>;
    int most_bytes = 0;
    if (auto result = cudaDeviceGetAttribute(&most_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin,
                                             card->gpu.ordinal))
        return result;
    int hot_bytes = most_bytes - BYTES_LEFT_TO_CACHE - 1024; /* That is for the totals. */
    if (auto result =
            cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, hot_bytes))
        return result;
    uint32_t hot_count = std::min<uint32_t>(hot_bytes / sizeof(float), work.vertices) / 4 * 4;
    uint64_t wanted =
        std::max(blocks_for(work.share.count, PAGERANK_CHUNK), blocks_for(work.vertices, THREADS));
    return launch_cooperative(kernel, card, std::min<uint64_t>(wanted, PAGERANK_MAX_BLOCKS),
                              THREADS, hot_count * sizeof(float), Launch{work, hot_count});
}

static status iterate(const op_call *call, error *err)
{
    return from_cuda(launch(*static_cast<const pagerank_work *>(call->params), call->device),
                     "launch pagerank", err);
}

static status run(const op_call *call, error *err)
{
    return pagerank_solve(call->solver, iterate, err);
}

} // namespace warpq

extern "C" const op_kernels pagerank_cuda = {warpq::run, nullptr};
