/* Changes the type of elements on the host. Integers round to nearest, ties to even, and saturate;
 * NaN becomes the integer 0, and the bool true. */
#ifndef WARPQ_PROTO_CAST_H
#define WARPQ_PROTO_CAST_H

#include "proto/dtype.h"

struct cast_losses {
    uint64_t out_of_range; /* Saturated, or made infinite. */
    uint64_t nans;         /* That are NaN no longer. */
};

/* This adds to `losses`. */
void cast_elements(enum dtype from, const void *input, enum dtype to, void *output, uint64_t count,
                   struct cast_losses *losses);

#endif
