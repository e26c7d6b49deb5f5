/* Where resize reads the old image, which both back ends must work out alike. */
#ifndef WARPQ_KERNELS_OPS_RESIZE_H
#define WARPQ_KERNELS_OPS_RESIZE_H

#include "kernels/image.h"

struct resize_params {
    int64_t width, height;
    struct image image;
};

/* Where a new pixel's centre lies among the old ones, along one axis. */
struct between {
    int64_t before, after; /* The same if it lies on a centre, or beyond the outermost. */
    double share;          /* Of `after`. */
};

/* `scale` is the old count over the new. */
BOTH_BACK_ENDS struct between resize_between(int64_t place, double scale, int64_t old_count)
{
    double at = product_rounded((double)place + 0.5, scale) - 0.5;
    double last = (double)(old_count - 1);
    at = at < 0 ? 0 : at > last ? last : at;
    struct between between = {(int64_t)at, (int64_t)at, at - (double)(int64_t)at};
    between.after += between.share > 0;
    return between;
}

/* A pixel with no share has no say, even if it is infinite. */
#define RESIZE_MIX(before, after, share)                                                           \
    ((share) == 0 ? (before) : (1 - (share)) * (before) + (share) * (after))

#endif
