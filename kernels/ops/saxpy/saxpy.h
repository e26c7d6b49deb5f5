/* Floats take one fused multiply-add, in float32 unless they are float64. Integers wrap. */
#ifndef WARPQ_KERNELS_OPS_SAXPY_H
#define WARPQ_KERNELS_OPS_SAXPY_H

#include "proto/number.h"

struct saxpy_params {
    struct number given;
    union scalar alpha; /* In the type that the arithmetic uses. */
};

#endif
