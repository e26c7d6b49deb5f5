/* A pixel's grey follows from its first three channels. */
#ifndef WARPQ_KERNELS_OPS_GREYSCALE_H
#define WARPQ_KERNELS_OPS_GREYSCALE_H

#include "kernels/image.h"

struct greyscale_params {
    double weights[3];
    struct image image; /* With one or two channels it is grey already. */
};

#endif
