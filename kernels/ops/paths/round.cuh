/* One round: the frontier's vertices lower their neighbours' keys, and those make the next
 * frontier.
 *
 * A round has a fixed cost, so it takes all of a small frontier. Of a large one it takes only the
 * nearest, as the keys of the others would mostly be lowered again. Near is judged from a sample,
 * so nothing depends on the weights' scale. */
#ifndef WARPQ_KERNELS_OPS_PATHS_ROUND_CUH
#define WARPQ_KERNELS_OPS_PATHS_ROUND_CUH

#include "kernels/device/cuda/cooperative.cuh"

extern "C" {
#include "kernels/ops/paths/search.h"
}

namespace warpq
{

constexpr int THREADS = 1024;
constexpr int WARPS = THREADS / 32;

/* A round takes this many vertices for each warp, or this many 32nds of the frontier if that is
 * more, so that passing over the rest stays a bounded share of the work. On an H200, 8 a warp were
 * a tenth slower on a mesh. Check with `tests/bench/run sssp`. */
constexpr unsigned VERTICES_PER_WARP = 4;
constexpr unsigned LEAST_TAKEN = 4;

__device__ inline unsigned sum_up_to_lane(unsigned value)
{
#pragma unroll
    for (unsigned distance = 1; distance < 32; distance *= 2)
        if (unsigned other = __shfl_up_sync(ALL_LANES, value, distance); distance <= lane_in_warp())
            value += other;
    return value;
}

/* Lists vertices for a round, each once. One counter could not serve every warp in time, so they
 * collect them in shared memory first. All of a warp's lanes make every call. */
class Lister
{
    static constexpr unsigned ROOM = 128;

    uint32_t *const stamps, *const list, *const listed;
    const uint32_t stamp;
    unsigned count = 0;

    __device__ static uint32_t *collected()
    {
        __shared__ uint32_t vertices[WARPS][ROOM];
        return vertices[threadIdx.x / 32];
    }

    __device__ void move_to(unsigned first)
    {
        __syncwarp();
        for (unsigned i = lane_in_warp(); i < count; i += 32)
            list[first + i] = collected()[i];
        __syncwarp();
        count = 0;
    }

  public:
    __device__ Lister(const search_scratch &at, uint64_t round)
        : stamps(at.stamps), list(at.lists[round % 2]),
          listed(&at.state->frontiers[round % 3].vertices), stamp(uint32_t(round) + 1)
    {
    }

    __device__ void add(bool wanted, uint32_t vertex)
    {
        bool is_new = wanted && atomicExch(&stamps[vertex], stamp) != stamp;
        unsigned lanes = __ballot_sync(ALL_LANES, is_new);
        if (is_new)
            collected()[count + __popc(lanes & ((1U << lane_in_warp()) - 1))] = vertex;
        count += __popc(lanes);
        if (count > ROOM - 32)
            move_to(__shfl_sync(ALL_LANES, lane_in_warp() == 0 ? atomicAdd(listed, count) : 0, 0));
    }

    /* For the whole block. */
    __device__ void close()
    {
        __shared__ unsigned places[32];
        if (lane_in_warp() == 0)
            places[threadIdx.x / 32] = count;
        __syncthreads();
        if (threadIdx.x < 32) {
            unsigned own = threadIdx.x < WARPS ? places[threadIdx.x] : 0;
            unsigned end = sum_up_to_lane(own);
            unsigned first = threadIdx.x == 31 && end > 0 ? atomicAdd(listed, end) : 0;
            places[threadIdx.x] = __shfl_sync(ALL_LANES, first, 31) + end - own;
        }
        __syncthreads();
        move_to(places[threadIdx.x / 32]);
    }
};

class Round
{
    const search_work &work;
    const uint64_t round;
    const search_frontier frontier;
    Lister next;

    /* If another thread lowers the key further meanwhile, the target belongs in the list anyway. */
    __device__ void follow(bool exists, search_key key, uint64_t edge)
    {
        uint32_t target = exists ? work.targets[edge] : 0;
        search_key offer = exists ? search_extend(&work, key, edge) : SEARCH_UNREACHED;
        bool lowers = exists && offer < __ldcg(&work.at.keys[target]);
        if (lowers)
            atomicMin(&work.at.keys[target], offer);
        next.add(lowers, target);
        edges += exists;
    }

    /* Each lane has a run of edges, and the warp shares them all out evenly. */
    __device__ void follow_runs(search_key key, uint64_t first, unsigned count)
    {
        unsigned end = sum_up_to_lane(count);
        unsigned total = __shfl_sync(ALL_LANES, end, 31);
        uint64_t origin = first - (end - count);
        for (unsigned done = 0; done < total; done += 32) {
            unsigned i = done + lane_in_warp();
            unsigned owner = 0;
#pragma unroll
            for (unsigned step = 16; step > 0; step /= 2)
                owner += __shfl_sync(ALL_LANES, end, owner + step - 1) <= i ? step : 0;
            follow(i < total, __shfl_sync(ALL_LANES, key, owner),
                   __shfl_sync(ALL_LANES, origin, owner) + i);
        }
    }

    /* The next round takes them. */
    __device__ void cut_into_pieces(uint32_t vertex, uint32_t count) const
    {
        uint32_t *listed = &work.at.state->frontiers[(round + 1) % 3].pieces;
        uint32_t first = count > 0 ? atomicAdd(listed, count) : 0;
        for (unsigned lanes = __ballot_sync(ALL_LANES, count > 0); lanes; lanes &= lanes - 1) {
            int lane = __ffs(lanes) - 1;
            search_piece *to =
                work.at.pieces[(round + 1) % 2] + __shfl_sync(ALL_LANES, first, lane);
            uint32_t owner = __shfl_sync(ALL_LANES, vertex, lane);
            uint32_t pieces = __shfl_sync(ALL_LANES, count, lane);
            for (uint32_t i = lane_in_warp(); i < pieces; i += 32)
                to[i] = {owner, i};
        }
    }

    __device__ void take_pieces()
    {
        for (uint32_t i = warp_in_grid(); i < frontier.pieces; i += warps_in_grid()) {
            search_piece piece = work.at.pieces[round % 2][i];
            search_key key = __ldcg(&work.at.keys[piece.vertex]);
            range all = graph_edges_in(work.out_starts, piece.vertex, work.share);
            uint64_t first = uint64_t{piece.index} * SEARCH_PIECE_EDGES;
            for (uint64_t at = first; at < min(first + SEARCH_PIECE_EDGES, all.count); at += 32)
                follow(at + lane_in_warp() < all.count, key, all.first + at + lane_in_warp());
        }
    }

    /* The largest key that this round takes. It is a listed vertex's, so some vertex is taken. */
    __device__ search_key find_horizon() const
    {
        __shared__ search_key horizon;
        uint32_t wanted = VERTICES_PER_WARP * warps_in_grid();
        if (frontier.vertices <= wanted)
            return SEARCH_UNREACHED;
        if (threadIdx.x < 32) {
            uint32_t stride = frontier.vertices / 32;
            uint32_t place = threadIdx.x * stride + uint32_t(round) * 2654435761U % stride;
            search_key key = __ldcg(&work.at.keys[work.at.lists[round % 2][place]]);
            unsigned rank = 0;
#pragma unroll
            for (unsigned lane = 0; lane < 32; lane++) {
                search_key other = __shfl_sync(ALL_LANES, key, lane);
                rank += other < key || (other == key && lane < threadIdx.x);
            }
            if (rank + 1 == min(max(wanted / stride, LEAST_TAKEN), 32U))
                horizon = key;
        }
        __syncthreads();
        return horizon;
    }

    /* A small frontier is spread thin, so that no warp has to follow its edges in many turns. */
    __device__ void take_vertices()
    {
        const search_key horizon = find_horizon();
        const unsigned each = min((frontier.vertices + warps_in_grid() - 1) / warps_in_grid(), 32U);
        for (uint32_t first = warp_in_grid() * each; first < frontier.vertices;
             first += warps_in_grid() * each) {
            bool exists = lane_in_warp() < each && first + lane_in_warp() < frontier.vertices;
            uint32_t vertex = exists ? work.at.lists[round % 2][first + lane_in_warp()] : 0;
            search_key key = exists ? __ldcg(&work.at.keys[vertex]) : 0;
            range own = exists ? graph_edges_in(work.out_starts, vertex, work.share) : range{};
            bool waits = own.count > 0 && key > horizon;
            bool is_hub = !waits && own.count > SEARCH_PIECE_EDGES;
            cut_into_pieces(vertex, is_hub ? (own.count - 1) / SEARCH_PIECE_EDGES + 1 : 0);
            follow_runs(key, own.first, waits || is_hub ? 0 : own.count);
            next.add(waits, vertex);
        }
    }

  public:
    unsigned long long edges = 0; /* That this thread followed. */

    __device__ Round(const search_work &of, uint64_t number, search_frontier to_take)
        : work(of), round(number), frontier(to_take), next(of.at, number + 1)
    {
    }

    __device__ void run()
    {
        take_vertices();
        take_pieces();
        next.close();
    }
};

} // namespace warpq

#endif
