/* Both blurs are separable: the same weights go down the columns, then along the rows. */
#ifndef WARPQ_KERNELS_OPS_BLUR_H
#define WARPQ_KERNELS_OPS_BLUR_H

#include "kernels/image.h"

/* The weights of one side travel with a launch, whose arguments may take 4 KiB. */
#define BLUR_MAX_RADIUS 400

struct blur_params {
    int64_t radius;
    double sigma;
    bool gaussian;
    struct image image;

    /* By distance from the centre. A box's sums are divided by those of the weights that fell
     * inside the image. They are one power of two, which rounds nothing and lets no sum overflow.
     */
    double weights[BLUR_MAX_RADIUS + 1];
};

BOTH_BACK_ENDS enum border blur_border(const struct blur_params *params)
{
    return params->gaussian ? BORDER_NEAREST : BORDER_ZERO;
}

/* How many of `count` places lie within `radius` of `place`. */
BOTH_BACK_ENDS int blur_neighbours(int64_t place, int radius, int64_t count)
{
    int64_t after = count - 1 - place;
    return 1 + (int)(place < radius ? place : radius) + (int)(after < radius ? after : radius);
}

#endif
