/* A stable sort on all cores, whose time does not depend on how the keys are spread. */
#ifndef WARPQ_SERVER_FORMATS_RADIX_H
#define WARPQ_SERVER_FORMATS_RADIX_H

#include "proto/dtype.h"

/* The spares are as long as the arrays. */
struct sorting {
    uint64_t count;
    uint64_t *keys, *spare_keys;
    union scalar *values, *spare_values; /* They move with their keys; NULL if there are none. */
};

/* By the keys' low `bits`. The arrays may trade places with their spares. */
void radix_sort(struct sorting *sorting, int bits);

static inline int bit_length(uint64_t value)
{
    return value ? 64 - __builtin_clzll(value) : 0;
}

#endif
