/* The rows of an image that one call of a filter makes, and those that it may read.
 *
 * A filter's thread owns one column of elements, whatever channel they are of, and several rows. A
 * warp then touches adjacent elements at any width, and the thread reuses what it has read for
 * every row within reach. */
#ifndef WARPQ_KERNELS_DEVICE_CUDA_BAND_CUH
#define WARPQ_KERNELS_DEVICE_CUDA_BAND_CUH

#include <algorithm>

#include "kernels/device/cuda/pixels.cuh"

namespace warpq
{

/* These types get kernels for small sizes too. Each more costs seconds to compile. */
template <class T>
constexpr bool is_common = std::is_same_v<T, float> || std::is_same_v<T, uint8_t>;

/* About what memory moves while a load is under way. On an H200, 1 and 8 MiB did no better. */
constexpr uintptr_t PREFETCH_LEAD_BYTES = 3 << 20;

/* A block's first row, and its first element in each row. */
struct Corner {
    int64_t row;
    int element;
};

template <class T> struct Band {
    const T *input;
    T *output;
    struct image image;
    enum border border;
    int64_t input_first, first, end;
    int64_t reach_end; /* No row from here on is needed, and it may not be there. */

    Band(const op_call *call, struct image of, enum border beyond, int reach)
        : input(static_cast<const T *>(call->inputs[0])), output(static_cast<T *>(call->output)),
          image(of), border(beyond), input_first(call->band_first), first(call->first),
          end(call->first + call->count), reach_end(end + reach)
    {
    }

    __host__ __device__ uint64_t elements() const
    {
        return (end - first) * image.pitch;
    }

    unsigned blocks(int rows, int width) const
    {
        return blocks_for(end - first, rows) * blocks_for(image.pitch, width);
    }

    __device__ Corner corner(int rows, int width) const
    {
        unsigned across = (image.pitch + width - 1) / width;
        return {first + int64_t{blockIdx.x / across} * rows, int(blockIdx.x % across) * width};
    }

    __device__ const T *from(int64_t row, int element) const
    {
        return input + (row - input_first) * image.pitch + element;
    }

    __device__ T *to(int64_t row, int element) const
    {
        return output + (row - first) * image.pitch + element;
    }

    /* Asks the second-level cache for as many elements as a block makes, from a little below its
     * row of blocks. A block that computes has no loads in flight, and this keeps memory busy. */
    __device__ void prefetch(Corner corner, int rows, int width) const
    {
#if __CUDA_ARCH__ >= 900
        if (threadIdx.x != 0 || threadIdx.y != 0)
            return;
        const T *start = from(corner.row + rows, 0) + int64_t{corner.element} * rows;
        uintptr_t address =
            (reinterpret_cast<uintptr_t>(start) + PREFETCH_LEAD_BYTES) & ~uintptr_t{15};
        unsigned bytes = rows * width * sizeof(T) / 16 * 16;
        if (address + bytes <= reinterpret_cast<uintptr_t>(from(end, 0)))
            asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address), "r"(bytes));
#endif
    }

    /* Whether these rows can be read as they lie. */
    __device__ bool holds(int64_t top, int rows) const
    {
        return top >= 0 && top + rows <= min(image.height, reach_end);
    }

    /* `element` has been through `border_element`; the row may lie anywhere. */
    __device__ Real<T> at(int64_t row, int element) const
    {
        row = row < reach_end ? border_place(border, row, image.height) : -1;
        return row < 0 || element < 0 ? 0 : real_of(*from(row, element));
    }

    template <int ROWS> __device__ void store(int64_t top, int element, Real<T> (&sums)[ROWS]) const
    {
        T *column = to(top, element);
        if (top + ROWS <= end) {
#pragma unroll
            for (int r = 0; r < ROWS; r++, column += image.pitch)
                *column = converted<T>(sums[r]);
            return;
        }
#pragma unroll
        for (int r = 0; r < ROWS; r++, column += image.pitch)
            if (r < int(end - top))
                *column = converted<T>(sums[r]);
    }
};

/* Out of line, as only the blocks at the top and the bottom come here. */
template <class T>
__device__ __noinline__ Real<T> load_at_border(const Band<T> &band, int64_t row, int element)
{
    return band.at(row, element);
}

} // namespace warpq

#endif
