/* Calls come in order, and each leaves the sum so far at the start of the scratch memory. */
#ifndef WARPQ_KERNELS_OPS_SCAN_H
#define WARPQ_KERNELS_OPS_SCAN_H

#include "kernels/kernel.h"

/* CUB gets no more than this at a time, which bounds its memory and lets it count in 32 bits. */
#define SCAN_SLICE ((uint64_t)1 << 28)
#define SCAN_CARRY_BYTES 256

struct scan_params {
    bool exclusive;
    uint64_t whole_count; /* Not zero if one call has all the elements, as its one unit. */
    uint64_t scratch_bytes;
};

BOTH_BACK_ENDS uint64_t scan_count(const struct op_call *call)
{
    uint64_t whole_count = ((const struct scan_params *)call->params)->whole_count;
    return whole_count ? whole_count : call->count;
}

#endif
