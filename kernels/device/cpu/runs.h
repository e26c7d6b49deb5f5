/* The CPU's image ops compute in float64, on runs of one row's elements that fit in a cache. */
#ifndef WARPQ_KERNELS_DEVICE_CPU_RUNS_H
#define WARPQ_KERNELS_DEVICE_CPU_RUNS_H

#include "kernels/image.h"

struct run {
    int64_t row;
    int first, count; /* Elements. */
};

/* Makes one run of the output in `reals`, which start as zeros. */
typedef void run_maker(const struct op_call *call, struct run run, double *reals, double *spare);

/* Makes all of the call's rows, of `pitch` elements each, and stores them as `cast` would. The
 * maker's `spare` has room for two runs, each longer by `halo`. */
void runs_make(const struct op_call *call, int pitch, int halo, run_maker *maker);

/* From the call's first input. The run may lie partly or wholly outside the image. */
void run_read(const struct op_call *call, struct image image, enum border border, struct run run,
              double *reals);

static inline void run_add_scaled(double *restrict sums, const double *restrict reals,
                                  double weight, int count)
{
    for (int i = 0; i < count; i++)
        sums[i] += weight * reals[i];
}

#endif
