/* NumPy's bins: the edges are evenly spaced, then rounded to the input's type if that is a float.
 * A bin holds its left edge, and the last also its right. */
#ifndef WARPQ_KERNELS_OPS_HISTOGRAM_H
#define WARPQ_KERNELS_OPS_HISTOGRAM_H

#include "kernels/kernel.h"

struct histogram_params {
    int64_t bins;
    double min, max;
    double width; /* Of a bin. */

    /* In bins: an estimate of a value's place that is this far from every edge needs no check. It
     * allows for float32 arithmetic, unless the input is float64 or an integer. */
    double doubt;
};

/* Before it is rounded. */
BOTH_BACK_ENDS double histogram_edge(const struct histogram_params *params, int64_t edge)
{
    return edge == params->bins ? params->max
                                : product_rounded((double)edge, params->width) + params->min;
}

/* A bin near that of a value within the range. */
BOTH_BACK_ENDS int histogram_guess(const struct histogram_params *params, double value)
{
    double place = (value - params->min) / params->width;
    return place < 0 ? 0 : place < (double)params->bins ? (int)place : (int)params->bins - 1;
}

/* The bin of a value, or -1. `edge_at` gives a rounded edge from `edges`. */
BOTH_BACK_ENDS int histogram_find_bin(const struct histogram_params *params, double value,
                                      double (*edge_at)(const void *edges, int edge),
                                      const void *edges)
{
    int bins = (int)params->bins;
    if (!(value >= edge_at(edges, 0) && value <= edge_at(edges, bins)))
        return -1;
    int bin = histogram_guess(params, value);
    while (value < edge_at(edges, bin))
        bin--;
    while (bin + 1 < bins && value >= edge_at(edges, bin + 1))
        bin++;
    return bin;
}

/* For an input of this type. */
double histogram_rounded_edge(const struct histogram_params *histogram, enum dtype dtype,
                              int64_t edge);

#endif
