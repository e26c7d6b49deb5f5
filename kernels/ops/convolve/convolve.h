/* Convolve's mask, which both back ends read by one rule. */
#ifndef WARPQ_KERNELS_OPS_CONVOLVE_H
#define WARPQ_KERNELS_OPS_CONVOLVE_H

#include <float.h>
#include <math.h>

#include "kernels/image.h"

#define MASK_MAX_SIDE 63
#define MASK_STRIDE 64 /* Between its columns, as the GPU holds them. */

struct convolve_params {
    enum border border;
    bool flip;
    struct image image;
    int rows, columns; /* Of the mask, which is float64. */
};

/* The weight of the pixel at this place in the window. As in SciPy, a tiny one is zero, and zero
 * leaves that pixel out, so a NaN there does not spread. */
BOTH_BACK_ENDS double convolve_weight(const struct convolve_params *params, const double *mask,
                                      int row, int column)
{
    int at = row * params->columns + column;
    double weight = mask[params->flip ? params->rows * params->columns - 1 - at : at];
    return fabs(weight) <= DBL_EPSILON ? 0 : weight;
}

#endif
