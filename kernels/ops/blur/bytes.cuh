/* The 3 x 3 box on bytes, where an instruction for each byte would be slower than memory. A thread
 * makes one aligned pack of the output. It loads aligned packs of the three rows, shifts them into
 * place, and adds two bytes at a time, as the halves of a word. The ends of the rows go to blocks
 * of their own, so that no warp has to do both. */
#ifndef WARPQ_KERNELS_OPS_BLUR_BYTES_CUH
#define WARPQ_KERNELS_OPS_BLUR_BYTES_CUH

#include "kernels/device/cuda/band.cuh"

extern "C" {
#include "kernels/ops/blur/blur.h"
}

namespace warpq
{

/* Its rows lie above each other, so that most loads find their line in the first-level cache. */
constexpr int BOX_BLOCK_ROWS = 4;
constexpr int BOX_BLOCK_PACKS = 32;
constexpr int BOX_THREADS = BOX_BLOCK_ROWS * BOX_BLOCK_PACKS;

/* A pack's window has a word more on each side, and its aligned loads reach up to 15 bytes further.
 * Packs keep this far from a row's ends, so that no load leaves the row. */
constexpr int WINDOW_WORDS = 6;
constexpr int ROW_MARGIN = 20;
constexpr int MAX_LOOSE_BYTES = ROW_MARGIN + PACK_BYTES; /* At each end of a row. */

inline bool suits_byte_box(const blur_params &params)
{
    return !params.gaussian && params.radius == 1 && params.image.channels <= 4 &&
           params.image.pitch >= 4 * MAX_LOOSE_BYTES && params.image.height >= 3;
}

/* The elements of a row that whole packs cover. */
struct Packed {
    int first, end;
};

__device__ inline Packed packed_part(const Band<uint8_t> &band, int64_t row)
{
    int first =
        ROW_MARGIN + int(-reinterpret_cast<uintptr_t>(band.to(row, ROW_MARGIN)) % PACK_BYTES);
    return {first, first + (band.image.pitch - ROW_MARGIN - first) / PACK_BYTES * PACK_BYTES};
}

struct Window {
    Pack<uint32_t, 4> packs[3];
    unsigned offset; /* Bytes. It is the same in every thread. */

    __device__ explicit Window(const uint8_t *start)
        : packs{}, offset(reinterpret_cast<uintptr_t>(start) % PACK_BYTES)
    {
        const auto *words = reinterpret_cast<const uint32_t *>(start - offset);
        packs[0] = load_pack<4>(words);
        packs[1] = load_pack<4>(words + 4);
        if (offset + 4 * WINDOW_WORDS > 2 * PACK_BYTES)
            packs[2] = load_pack<4>(words + 8);
    }

    template <int SKIP> __device__ void shift_from(uint32_t (&words)[WINDOW_WORDS]) const
    {
#pragma unroll
        for (int w = SKIP; w < SKIP + WINDOW_WORDS; w++)
            words[w - SKIP] = __funnelshift_r(packs[w / 4].at[w % 4],
                                              packs[(w + 1) / 4].at[(w + 1) % 4], 8 * offset);
    }

    /* Registers cannot be indexed at run time. */
    __device__ void shift_to(uint32_t (&words)[WINDOW_WORDS]) const
    {
        if (offset < 8)
            offset < 4 ? shift_from<0>(words) : shift_from<1>(words);
        else
            offset < 12 ? shift_from<2>(words) : shift_from<3>(words);
    }
};

/* Both halves of `sums` divided by 9 and rounded, as the two low bytes. 7282 / 65536 is close
 * enough to a ninth for every sum of nine bytes. */
__device__ inline uint32_t ninths(uint32_t sums)
{
    return __byte_perm((sums & 0xFFFF) * 7282 + 32768, (sums >> 16) * 7282 + 32768, 0x62);
}

template <int CHANNELS>
__device__ void box_pack(const Band<uint8_t> &band, int64_t row, int element)
{
    const uint8_t *start = band.from(row, element) - 4;
    Window windows[] = {Window(start - band.image.pitch), Window(start),
                        Window(start + band.image.pitch)};
    uint32_t rows[3][WINDOW_WORDS];
#pragma unroll
    for (int r = 0; r < 3; r++)
        windows[r].shift_to(rows[r]);

    /* Sums down the columns, of each word's even bytes and of its odd ones. The even are what is
     * left of the whole words' sum. */
    uint32_t pairs[2][WINDOW_WORDS];
#pragma unroll
    for (int w = 0; w < WINDOW_WORDS; w++) {
        auto odd = [&](int r) { return __byte_perm(rows[r][w], 0, 0x4341); };
        pairs[1][w] = odd(0) + odd(1) + odd(2);
        pairs[0][w] = rows[0][w] + rows[1][w] + rows[2][w] - 256 * pairs[1][w];
    }
    auto pair_at = [&](int byte) {
        const uint32_t *from = &pairs[byte % 2][byte / 4];
        return byte % 4 < 2 ? from[0] : __funnelshift_r(from[0], from[1], 16);
    };
    auto means_at = [&](int byte) {
        return ninths(pair_at(byte - CHANNELS) + pair_at(byte) + pair_at(byte + CHANNELS));
    };
    Pack<uint32_t, 4> means;
#pragma unroll
    for (int w = 0; w < 4; w++)
        means.at[w] = __byte_perm(means_at(4 + 4 * w), means_at(5 + 4 * w), 0x5140);
    store_pack(reinterpret_cast<uint32_t *>(band.to(row, element)), means);
}

template <int CHANNELS>
__device__ void box_byte(const Band<uint8_t> &band, int64_t row, int element)
{
    unsigned sum = 0;
    unsigned count = 0;
#pragma unroll
    for (int down = -1; down <= 1; down++) {
#pragma unroll
        for (int across = -CHANNELS; across <= CHANNELS; across += CHANNELS) {
            if (row + down < 0 || row + down >= band.image.height || element + across < 0 ||
                element + across >= band.image.pitch)
                continue;
            sum += *band.from(row + down, element + across);
            count++;
        }
    }
    *band.to(row, element) = converted<uint8_t>(float(sum) / float(count));
}

/* Each row of blocks ends with one for the loose bytes, which the others have just brought near. */
template <int CHANNELS>
__global__ void __launch_bounds__(BOX_THREADS) blur_bytes(Band<uint8_t> band, unsigned across)
{
    int64_t row = band.first + int64_t{blockIdx.x / across} * BOX_BLOCK_ROWS + threadIdx.y;
    unsigned block = blockIdx.x % across;
    if (row >= band.end)
        return;
    Packed packed = packed_part(band, row);
    if (block == across - 1) {
        for (int i = threadIdx.x; i < packed.first + band.image.pitch - packed.end;
             i += BOX_BLOCK_PACKS)
            box_byte<CHANNELS>(band, row, i < packed.first ? i : i - packed.first + packed.end);
        return;
    }
    constexpr int WIDTH = BOX_BLOCK_PACKS * PACK_BYTES;
    band.prefetch({row, int(block) * WIDTH}, BOX_BLOCK_ROWS, WIDTH);
    int element = packed.first + int(block * BOX_BLOCK_PACKS + threadIdx.x) * PACK_BYTES;
    if (element >= packed.end)
        return;
    if (row > 0 && row < band.image.height - 1)
        return box_pack<CHANNELS>(band, row, element);
#pragma unroll 1
    for (int i = 0; i < PACK_BYTES; i++)
        box_byte<CHANNELS>(band, row, element + i);
}

inline void launch_byte_box(const Band<uint8_t> &band, cudaStream_t stream)
{
    void (*const kernels[])(Band<uint8_t>, unsigned) = {blur_bytes<1>, blur_bytes<2>, blur_bytes<3>,
                                                        blur_bytes<4>};
    unsigned across =
        blocks_for(band.image.pitch - 2 * ROW_MARGIN, BOX_BLOCK_PACKS * PACK_BYTES) + 1;
    unsigned blocks = across * blocks_for(band.end - band.first, BOX_BLOCK_ROWS);
    auto *kernel = kernels[band.image.channels - 1];
    kernel<<<blocks, dim3(BOX_BLOCK_PACKS, BOX_BLOCK_ROWS), 0, stream>>>(band, across);
}

} // namespace warpq

#endif
