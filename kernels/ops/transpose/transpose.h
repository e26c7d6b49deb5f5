/* A call makes a run of the output's rows, which are the input's columns. */
#ifndef WARPQ_KERNELS_OPS_TRANSPOSE_H
#define WARPQ_KERNELS_OPS_TRANSPOSE_H

#include "kernels/kernel.h"

/* Of the input. A cell is an element, or a pixel's channels. */
struct transpose_params {
    uint64_t rows, columns, cell_bytes;
};

#endif
