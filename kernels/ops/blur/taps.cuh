/* What the separable kernels share: the weights, the sums down a column, and a box's divisor. */
#ifndef WARPQ_KERNELS_OPS_BLUR_TAPS_CUH
#define WARPQ_KERNELS_OPS_BLUR_TAPS_CUH

#include "kernels/device/cuda/band.cuh"

extern "C" {
#include "kernels/ops/blur/blur.h"
}

namespace warpq
{

/* The most weights that a thread applies to one load of its values. */
constexpr int MANY_TAPS = 17;

/* As a kernel's argument it lies in constant memory. */
template <class R> struct Taps {
    int radius;
    bool box;
    R by_distance[BLUR_MAX_RADIUS + 1];
    R leading[MANY_TAPS]; /* The first taps again, at places that the compiler knows. */

    explicit Taps(const blur_params &params)
        : radius(int(params.radius)), box(!params.gaussian), by_distance{}, leading{}
    {
        std::copy_n(params.weights, radius + 1, by_distance);
        for (int tap = 0; tap < MANY_TAPS; tap++)
            leading[tap] = at(tap);
    }

    __host__ __device__ R at(int tap) const
    {
        return by_distance[abs(tap - radius)];
    }
};

/* Adds the taps from `tap` on, as many as `values` serves. */
template <class R, int VALUES, int SUMS>
__device__ void add_taps(const Taps<R> &taps, int tap, const R (&values)[VALUES], R (&sums)[SUMS])
{
#pragma unroll
    for (int k = 0; k <= VALUES - SUMS; k++) {
        if (tap + k > 2 * taps.radius)
            break;
        R weight = tap == 0 ? taps.leading[k] : taps.at(tap + k);
#pragma unroll
        for (int i = 0; i < SUMS; i++)
            sums[i] += weight * values[i + k];
    }
}

/* The same down a column, for at most TAPS. `top` is the row under the first. */
template <int TAPS, class T, int ROWS>
__device__ void add_column(const Band<T> &band, const Taps<Real<T>> &taps, int tap, int64_t top,
                           int element, Real<T> (&sums)[ROWS])
{
    int count = min(TAPS, 2 * taps.radius + 1 - tap);
    Real<T> values[ROWS + TAPS - 1] = {};
    if (band.holds(top, ROWS + count - 1)) {
        const T *column = band.from(top, element);
#pragma unroll
        for (int r = 0; r < ROWS + TAPS - 1; r++, column += band.image.pitch)
            if (r < ROWS || r - ROWS + 1 < count)
                values[r] = real_of(*column);
    } else {
#pragma unroll
        for (int r = 0; r < ROWS + TAPS - 1; r++)
            values[r] = load_at_border(band, top + r, element);
    }
    add_taps(taps, tap, values, sums);
}

/* A whole box has an odd count, so a mean of integers is never near a tie, and a product will do.
 */
template <class R, int ROWS>
__device__ void divide_by_neighbours(struct image image, const Taps<R> &taps, int64_t top,
                                     int element, R (&sums)[ROWS])
{
    int radius = taps.radius;
    R weight = taps.by_distance[0] * taps.by_distance[0];
    int whole = (2 * radius + 1) * (2 * radius + 1);
    R share = 1 / (weight * R(whole));
    int margin = radius * image.channels;
    if (top >= radius && top + ROWS + radius <= image.height && element >= margin &&
        element + margin < image.pitch) {
#pragma unroll
        for (int r = 0; r < ROWS; r++)
            sums[r] *= share;
        return;
    }
    int columns = blur_neighbours(element / image.channels, radius, image.width);
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        int count = columns * blur_neighbours(min(top + r, image.height - 1), radius, image.height);
        sums[r] = count == whole ? sums[r] * share : sums[r] / (weight * R(count));
    }
}

template <class T, int ROWS>
__device__ void store_means(const Band<T> &band, const Taps<Real<T>> &taps, int64_t top,
                            int element, Real<T> (&sums)[ROWS])
{
    if (taps.box)
        divide_by_neighbours(band.image, taps, top, element, sums);
    band.store(top, element, sums);
}

} // namespace warpq

#endif
