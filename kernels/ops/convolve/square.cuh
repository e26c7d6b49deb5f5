/* Square masks up to 9 x 9, which most are. With the size known, every weight is an operand in
 * constant memory, and nearly every instruction is a multiply-add. */
#ifndef WARPQ_KERNELS_OPS_CONVOLVE_SQUARE_CUH
#define WARPQ_KERNELS_OPS_CONVOLVE_SQUARE_CUH

#include "kernels/ops/convolve/weights.cuh"

namespace warpq
{

constexpr int SQUARE_MAX_SIDE = 9;
constexpr int SQUARE_MAX_CHANNELS = 4;
constexpr int SQUARE_THREADS = 128;

/* Neither 16 nor 32 were faster on an H200. Check with `tests/bench/run convolve`. */
constexpr int SQUARE_ROWS = 24;

inline bool suits_square(const convolve_params &params)
{
    return params.rows == params.columns && params.rows > 1 && params.rows <= SQUARE_MAX_SIDE &&
           params.image.channels <= SQUARE_MAX_CHANNELS;
}

/* A block's part of the image with its halo. Four rows of a column make a pack. */
template <int SIDE> struct SquareTile {
    static constexpr int REACH = SIDE / 2;
    static constexpr int HEIGHT = SQUARE_ROWS + SIDE - 1;
    static constexpr int PACKS = (HEIGHT + 3) / 4;
    static constexpr int MARGIN = REACH * SQUARE_MAX_CHANNELS;

    Pack<float, 4> packs[PACKS][MARGIN + SQUARE_THREADS + MARGIN];

    template <bool INNER, class T>
    __device__ static Pack<float, 4> load(const Band<T> &band, int64_t top, int element, int pack)
    {
        Pack<float, 4> values = {};
        const T *column = band.from(top + 4 * pack, element);
#pragma unroll
        for (int r = 4 * pack; r < 4 * pack + 4; r++, column += band.image.pitch)
            if (r < HEIGHT && element >= 0)
                values.at[r - 4 * pack] =
                    INNER ? real_of(*column) : load_at_border(band, top + r, element);
        return values;
    }

    /* A thread loads its own column, and its share of the halo's packs. With INNER, all rows can be
     * read as they lie. */
    template <bool INNER, class T> __device__ void fill(const Band<T> &band, Corner corner)
    {
        constexpr int HALO_THREADS = SQUARE_THREADS / PACKS;
        const int thread = threadIdx.x;
        const int64_t top = corner.row - REACH;
        const int halo = REACH * band.image.channels;
        int element = border_element(band.border, band.image, corner.element + thread);
        Pack<float, 4> own[PACKS] = {};
        if (element >= 0) {
#pragma unroll
            for (int p = 0; p < PACKS; p++)
                own[p] = load<INNER>(band, top, element, p);
        }
        const int pack = thread / HALO_THREADS;
#pragma unroll 1
        for (int i = thread % HALO_THREADS; pack < PACKS && i < 2 * halo; i += HALO_THREADS) {
            int place = i < halo ? i - halo : i - halo + SQUARE_THREADS;
            element = border_element(band.border, band.image, corner.element + place);
            packs[pack][MARGIN + place] = load<INNER>(band, top, element, pack);
        }
#pragma unroll
        for (int p = 0; p < PACKS; p++)
            packs[p][MARGIN + thread] = own[p];
    }
};

template <class T, int SIDE>
__global__ void __launch_bounds__(SQUARE_THREADS, SIDE == 9 ? 8 : 7)
    convolve_square(const __grid_constant__ Band<T> band)
{
    using Tile = SquareTile<SIDE>;
    __shared__ Tile tile;
    Corner corner = band.corner(SQUARE_ROWS, SQUARE_THREADS);
    if constexpr (SIDE > 3) /* The smallest hardly stops to compute, and loses by it. */
        band.prefetch(corner, SQUARE_ROWS, SQUARE_THREADS);
    if (band.holds(corner.row - Tile::REACH, Tile::HEIGHT))
        tile.template fill<true>(band, corner);
    else
        tile.template fill<false>(band, corner);
    __syncthreads();

    float sums[SQUARE_ROWS] = {};
#pragma unroll
    for (int c = 0; c < SIDE; c++) {
        int place = Tile::MARGIN + int(threadIdx.x) + (c - Tile::REACH) * band.image.channels;
#pragma unroll
        for (int p = 0; p < Tile::PACKS; p++) {
            Pack<float, 4> values = tile.packs[p][place];
#pragma unroll
            for (int r = 4 * p; r < 4 * p + 4; r++)
#pragma unroll
                for (int k = 0; k < SIDE; k++)
                    if (r - k >= 0 && r - k < SQUARE_ROWS)
                        sums[r - k] += weights.at<float>(k, c) * values.at[r % 4];
        }
    }
    store_sums(band, SIDE, SIDE, corner.row, corner.element + int(threadIdx.x), sums);
}

template <class T> static void launch_square(const Band<T> &band, int side, cudaStream_t stream)
{
    void (*const kernels[])(Band<T>) = {convolve_square<T, 3>, convolve_square<T, 5>,
                                        convolve_square<T, 7>, convolve_square<T, 9>};
    auto *kernel = kernels[side / 2 - 1];
    kernel<<<band.blocks(SQUARE_ROWS, SQUARE_THREADS), SQUARE_THREADS, 0, stream>>>(band);
}

} // namespace warpq

#endif
