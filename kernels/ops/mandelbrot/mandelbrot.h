/* Every product and sum of the iteration is rounded on its own, so both back ends, and the same
 * formula in NumPy, give the same count for every pixel. */
#ifndef WARPQ_KERNELS_OPS_MANDELBROT_H
#define WARPQ_KERNELS_OPS_MANDELBROT_H

#include "kernels/image.h"

enum mandelbrot_precision { MANDELBROT_FLOAT32, MANDELBROT_FLOAT64 };

struct mandelbrot_params {
    int64_t width, height, iterations;
    double center[2], span;
    enum mandelbrot_precision precision;
    double pixel; /* The side of one. */
};

BOTH_BACK_ENDS double mandelbrot_real(const struct mandelbrot_params *view, int column)
{
    return view->center[0] + product_rounded(column + 0.5 - 0.5 * (double)view->width, view->pixel);
}

BOTH_BACK_ENDS double mandelbrot_imaginary(const struct mandelbrot_params *view, int row)
{
    return view->center[1] - product_rounded(row + 0.5 - 0.5 * (double)view->height, view->pixel);
}

#endif
