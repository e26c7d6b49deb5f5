#ifndef WARPQ_KERNELS_OPS_SORT_H
#define WARPQ_KERNELS_OPS_SORT_H

#include "kernels/kernel.h"

/* The scratch memory has room for a second copy of the elements, and more. */
struct sort_params {
    bool descending;
    uint64_t count, scratch_bytes;
};

#endif
