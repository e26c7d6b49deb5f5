/* One launch a level, with a block for each tile, and one that paints. The sites stay out of
 * constant memory: it holds only 4,096, and the threads of a warp want different ones. */
#include <algorithm>

#include "kernels/device/cuda/warp.cuh"

extern "C" {
#include "kernels/ops/voronoi/voronoi.h"
}

namespace warpq
{

constexpr int MAX_WARPS = 32;

/* A warp paints 32 columns by this many rows. */
constexpr int PAINT_ROWS = 16;
constexpr int PAINT_THREADS = VORONOI_LAST_SIDE * (VORONOI_LAST_SIDE / PAINT_ROWS);

/* The rows that a call makes. */
struct Picture {
    const site *sites;
    int site_count;
    int width, first, height;

    __host__ __device__ unsigned across(int side) const
    {
        return (width + side - 1) / side;
    }

    __device__ tile part(int left, int top, int most_columns, int most_rows) const
    {
        return tile_at(left, first + top, min(most_columns, width - left),
                       min(most_rows, height - top));
    }
};

struct Level {
    int side;
    site_list *lists; /* Null above the first level. */
    int32_t *indices;
    uint64_t room;
    unsigned long long *used;
};

struct Contender {
    double distance = INFINITY;
    int index = -1;

    __device__ void challenge(double other_distance, int other_index)
    {
        if (other_distance < distance || (other_distance == distance && other_index < index))
            *this = {other_distance, other_index};
    }

    __device__ void settle_in_warp()
    {
#pragma unroll
        for (int lanes = 16; lanes > 0; lanes /= 2)
            challenge(__shfl_xor_sync(ALL_LANES, distance, lanes),
                      __shfl_xor_sync(ALL_LANES, index, lanes));
    }
};

/* The part of a list that falls to one warp. */
struct Share {
    const site *sites;
    const int32_t *indices;
    int first, end;

    __device__ int index_at(int i) const
    {
        return indices ? indices[i] : i;
    }

    __device__ Contender nearest_to(site point) const
    {
        Contender best;
#pragma unroll 4
        for (int i = first + int(lane_in_warp()); i < end; i += 32)
            best.challenge(distance_squared(sites[index_at(i)], point), index_at(i));
        best.settle_in_warp();
        return best;
    }

    /* Each lane tests one site at a time. `visit` gets the lanes that keep theirs, and its own. */
    template <class Visit> __device__ void sift(tile area, int favourite, Visit visit) const
    {
        if (favourite < 0)
            return;
        site best = sites[favourite];
        for (int start = first; start < end; start += 32) {
            int i = start + int(lane_in_warp());
            int index = index_at(min(i, end - 1));
            site mine = sites[index];
            bool kept = i < end && may_be_nearest(area, best, mine, index == favourite);
            visit(__ballot_sync(ALL_LANES, kept), index, mine);
        }
    }
};

/* Where a level runs out of room, a tile makes do with its parent's list. */
__global__ void __launch_bounds__(32 * MAX_WARPS) cull(Picture picture, Level above, Level level)
{
    __shared__ double distances[MAX_WARPS];
    __shared__ int favourites[MAX_WARPS], counts[MAX_WARPS];
    __shared__ int32_t *kept;
    int lane = lane_in_warp();
    int warp = threadIdx.x / 32;
    int warps = blockDim.x / 32;
    int left = int(blockIdx.x % picture.across(level.side)) * level.side;
    int top = int(blockIdx.x / picture.across(level.side)) * level.side;
    tile area = picture.part(left, top, level.side, level.side);
    site_list list = {nullptr, picture.site_count};
    if (above.lists)
        list = above.lists[top / above.side * picture.across(above.side) + left / above.side];
    int each = (list.count + 32 * warps - 1) / (32 * warps) * 32;
    Share share = {picture.sites, list.indices, warp * each, min(list.count, (warp + 1) * each)};

    Contender best = share.nearest_to(area.middle);
    if (lane == 0) {
        distances[warp] = best.distance;
        favourites[warp] = best.index;
    }
    __syncthreads();
    if (warps > 1) {
        best = lane < warps ? Contender{distances[lane], favourites[lane]} : best;
        best.settle_in_warp();
    }

    int count = 0;
    share.sift(area, best.index, [&](unsigned lanes, int, site) { count += __popc(lanes); });
    if (lane == 0)
        counts[warp] = count;
    __syncthreads();
    if (threadIdx.x == 0) {
        int total = 0;
        for (int w = 0; w < warps; w++)
            total += counts[w], counts[w] = total - counts[w];
        uint64_t start = atomicAdd(level.used, static_cast<unsigned long long>(total));
        kept = start + total <= level.room ? level.indices + start : nullptr;
        level.lists[blockIdx.x] = kept ? site_list{kept, total} : list;
    }
    __syncthreads();
    if (!kept)
        return;

    int32_t *to = kept + counts[warp];
    share.sift(area, best.index, [&](unsigned lanes, int index, site) {
        if (lanes >> lane & 1)
            to[__popc(lanes & ((1U << lane) - 1))] = index;
        to += __popc(lanes);
    });
}

/* Each warp sifts its block's list once more, and tries what remains on every pixel. */
__global__ void __launch_bounds__(PAINT_THREADS, 2)
    paint(Picture picture, const site_list *lists, int32_t *output)
{
    constexpr int SIDE = VORONOI_LAST_SIDE;
    int column = int(blockIdx.x % picture.across(SIDE) * SIDE + threadIdx.x % SIDE);
    int top = int(blockIdx.x / picture.across(SIDE) * SIDE + threadIdx.x / SIDE * PAINT_ROWS);
    int left = column / 32 * 32;
    if (left >= picture.width || top >= picture.height)
        return;
    tile area = picture.part(left, top, 32, PAINT_ROWS);
    site_list list = lists[blockIdx.x];
    Share share = {picture.sites, list.indices, 0, list.count};

    Contender nearest[PAINT_ROWS];
    site point = {double(column), double(picture.first + top)};
    share.sift(area, share.nearest_to(area.middle).index,
               [&](unsigned lanes, int index, site mine) {
                   for (; lanes; lanes &= lanes - 1) {
                       int lane = __ffs(lanes) - 1;
                       int its_index = __shfl_sync(ALL_LANES, index, lane);
                       site its = {__shfl_sync(ALL_LANES, mine.x, lane),
                                   __shfl_sync(ALL_LANES, mine.y, lane)};
#pragma unroll
                       for (int r = 0; r < PAINT_ROWS; r++) {
                           double distance = distance_squared(its, {point.x, point.y + r});
                           if (distance < nearest[r].distance)
                               nearest[r] = {distance, its_index};
                       }
                   }
               });
    int32_t *to = output + int64_t{top} * picture.width + column;
#pragma unroll
    for (int r = 0; r < PAINT_ROWS; r++)
        if (column < picture.width && top + r < picture.height)
            to[r * picture.width] = nearest[r].index;
}

/* Enough for a few sites a thread, if they are spread evenly. */
static unsigned threads_for(const voronoi_params &params, const Level &above)
{
    double share = 5.0 * above.side * above.side / double(params.width * params.height);
    double sites = params.sites * (above.lists ? std::min(share, 1.0) : 1.0);
    return 32 * std::clamp(unsigned(sites / 256), 1U, unsigned{MAX_WARPS});
}

static status run(const op_call *call, error *err)
{
    const auto &params = *static_cast<const voronoi_params *>(call->params);
    Picture picture = {static_cast<const site *>(call->inputs[0]), params.sites, int(params.width),
                       int(call->first), int(call->count)};
    cudaStream_t stream = cuda_stream(call->device);
    auto *scratch = static_cast<char *>(call->scratch);
    TRY(call->device->ops->queue_zero(call->device, scratch, params.levels[0].lists, err));
    Level above = {};
    unsigned tiles = 0;
    for (int l = 0; l < params.level_count; l++) {
        const voronoi_level &planned = params.levels[l];
        Level level = {planned.side, reinterpret_cast<site_list *>(scratch + planned.lists),
                       reinterpret_cast<int32_t *>(scratch + planned.indices), planned.room,
                       reinterpret_cast<unsigned long long *>(scratch) + l};
        tiles = picture.across(level.side) * blocks_for(picture.height, level.side);
        cull<<<tiles, threads_for(params, above), 0, stream>>>(picture, above, level);
        above = level;
    }
    paint<<<tiles, PAINT_THREADS, 0, stream>>>(picture, above.lists,
                                               static_cast<int32_t *>(call->output));
    return from_cuda(cudaGetLastError(), "launch voronoi", err);
}

} // namespace warpq

extern "C" const op_kernels voronoi_cuda = {warpq::run, nullptr};
