/* Calls come in order, and each leaves the sum so far at the start of the scratch memory. */
#ifndef WARPQ_KERNELS_OPS_SCAN_H
#define WARPQ_KERNELS_OPS_SCAN_H

#include "kernels/kernel.h"

/* CUB gets no more than this at a time, which bounds its memory and lets it count in 32 bits. */
#define SCAN_SLICE ((uint64_t)1 << 28)
#define SCAN_CARRY_BYTES 256

struct scan_params {
    bool exclusive;
    uint64_t scratch_bytes;
};

/* Whether the call starts from the sum of earlier members' shares, which is its second input. */
static inline bool scan_takes_prefix(const struct op_call *call)
{
    return call->opens_share && call->first > 0;
}

#endif
