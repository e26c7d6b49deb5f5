/* The rounds loop inside one cooperative launch, with one wait for the grid each. */
#include "kernels/ops/paths/round.cuh"

namespace warpq
{

__device__ void start(const search_work &work)
{
    const uint32_t source = work.places[work.source];
    for (uint32_t vertex = thread_in_grid(); vertex < work.vertices;
         vertex += gridDim.x * THREADS) {
        work.at.keys[vertex] = vertex == source ? 0 : SEARCH_UNREACHED;
        work.at.stamps[vertex] = 0;
        if (work.members > 1)
            work.at.told[vertex] = SEARCH_UNREACHED;
    }
    if (thread_in_grid() == 0) {
        *work.at.state = {0, 0, {{1}}};
        work.at.lists[0][0] = source;
    }
}

__device__ void hear_news(const search_work &work, uint64_t round)
{
    Lister lister(work.at, round);
    for (int m = 0; m < work.members; m++) {
        const search_news *all = work.at.news + uint64_t{work.news_room} * m;
        for (uint32_t first = 32 * warp_in_grid(); first < work.news_counts[m];
             first += 32 * warps_in_grid()) {
            bool exists = first + lane_in_warp() < work.news_counts[m];
            search_news news = exists ? all[first + lane_in_warp()] : search_news{};
            if (exists)
                atomicMin(&work.at.told[news.vertex], news.key);
            lister.add(exists && news.key < atomicMin(&work.at.keys[news.vertex], news.key),
                       news.vertex);
        }
    }
    lister.close();
    if (thread_in_grid() == 0)
        work.at.state->news = work.at.state->frontiers[round % 3].late = 0;
}

__device__ void write_news(const search_work &work)
{
    search_news *news = work.at.news + uint64_t{work.news_room} * work.member;
    for (uint32_t vertex = thread_in_grid(); vertex < work.vertices; vertex += gridDim.x * THREADS)
        if (search_key key = work.at.keys[vertex]; key < work.at.told[vertex])
            if (uint32_t place = atomicAdd(&work.at.state->news, 1); place < work.news_room)
                news[place] = {key, vertex};
}

__global__ void __launch_bounds__(THREADS, 1) search(const __grid_constant__ search_work work)
{
    search_state &state = *work.at.state;
    const bool leads = thread_in_grid() == 0;
    Slice slice;
    uint64_t round = work.starts ? 0 : state.rounds;
    if (work.starts)
        start(work);
    else
        hear_news(work, round);
    sync_grid();

    unsigned long long edges = 0;
    search_frontier frontier = state.frontiers[round % 3];
    while (!search_is_idle(&frontier) && !frontier.late) {
        if (leads) {
            state.frontiers[(round + 1) % 3].late = slice.is_up();
            state.frontiers[(round + 2) % 3] = {};
        }
        Round taking(work, round, frontier);
        taking.run();
        edges += taking.edges;
        sync_grid();
        frontier = state.frontiers[++round % 3];
    }
    edges = merge_over_warp(edges, [](auto own, auto theirs) { return own + theirs(own); });
    if (lane_in_warp() == 0 && edges > 0)
        atomicAdd(&state.edges, edges);
    if (leads)
        state.rounds = round;
    if (!work.ends)
        write_news(work);
    else if (search_is_idle(&frontier))
        for (uint32_t i = thread_in_grid(); i < work.vertices; i += gridDim.x * THREADS)
            search_write_output(&work, i);
}

static status launch(const op_call *call, error *err)
{
    const auto &work = *static_cast<const search_work *>(call->params);
    uint64_t wanted = blocks_for(work.vertices + work.share.count, 4 * THREADS);
    return from_cuda(launch_cooperative(search, call->device, wanted, THREADS, 0, work),
                     "launch the search", err);
}

static status run(const op_call *call, error *err)
{
    return search_solve(call->solver, launch, err);
}

} // namespace warpq

extern "C" const op_kernels sssp_cuda = {warpq::run, nullptr};
extern "C" const op_kernels widest_path_cuda = {warpq::run, nullptr};
