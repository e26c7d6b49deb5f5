/* What sort's driver and its kernels share. Elements of any type are compared by their keys. */
#ifndef WARPQ_KERNELS_OPS_SORT_H
#define WARPQ_KERNELS_OPS_SORT_H

#include "kernels/solver.h"

/* How an element's bits become a key, whose order as an unsigned number is the one asked for. */
struct sort_order {
    size_t size;
    uint64_t sign;     /* Its bit, if the type has one. */
    uint64_t infinity; /* Its bits, if the type has one. */
    uint64_t flip;     /* All the type's bits, to descend. */
};

/* Both zeros have one key, and so has every NaN. */
#define SORT_KEY(Bits, order, bits)                                                                \
    (!(order).infinity ? (Bits)((bits) ^ (Bits)(order).sign ^ (Bits)(order).flip)                  \
     : (Bits)((bits) & ~(Bits)(order).sign) > (Bits)(order).infinity                               \
         ? (Bits) ~(Bits)0                                                                         \
         : (Bits)(((bits) > (Bits)(order).sign ? 2 * (Bits)(order).sign - (bits)                   \
                                               : (bits) | (Bits)(order).sign) ^                    \
                  (Bits)(order).flip))

BOTH_BACK_ENDS uint64_t sort_key_at(struct sort_order order, const char *elements, uint64_t i)
{
    uint64_t bits = order.size == 1   ? ((const uint8_t *)elements)[i]
                    : order.size == 2 ? ((const uint16_t *)elements)[i]
                    : order.size == 4 ? ((const uint32_t *)elements)[i]
                                      : ((const uint64_t *)elements)[i];
    return SORT_KEY(uint64_t, order, bits);
}

struct sort_params {
    bool descending;
    struct sort_order order;
    uint64_t count;         /* Of the largest share. */
    uint64_t scratch_bytes; /* Room for a second copy of that share, and more. */
};

/* The arguments of the three kernels. No count is zero but that of a merge's runs. */
struct sort_run {
    const struct sort_params *params;
    enum dtype dtype;
    const char *from;
    char *to, *scratch;
    uint64_t count;
};

struct sort_sampling {
    struct sort_order order;
    const char *from;
    uint64_t stride, count;
    uint64_t *keys;
};

/* Among equals, those of the first run come first. */
struct sort_merge {
    struct sort_order order;
    const char *runs[2];
    uint64_t counts[2];
    char *to;
    uint64_t *splits; /* Room for one more than there are tiles. */
};

/* A merge's tiles have at least this many elements. */
#define SORT_MIN_TILE 2048

BOTH_BACK_ENDS void sort_take_sample(const struct sort_sampling *sampling, uint64_t i)
{
    sampling->keys[i] = sort_key_at(sampling->order, sampling->from, i * sampling->stride);
}

/* How many of the first `count` merged elements come from the first run. */
BOTH_BACK_ENDS uint64_t sort_merge_split(const struct sort_merge *merge, uint64_t count)
{
    uint64_t low = count > merge->counts[1] ? count - merge->counts[1] : 0;
    for (uint64_t high = count < merge->counts[0] ? count : merge->counts[0]; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        if (sort_key_at(merge->order, merge->runs[0], middle) <=
            sort_key_at(merge->order, merge->runs[1], count - 1 - middle))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* That each member takes for each boundary between shares, in one round. More make for fewer
 * rounds, but all of them go to every member. */
static inline uint64_t sort_samples_each(int members)
{
    uint64_t each = 32768 / ((uint64_t)members * (uint64_t)members);
    return each < 16 ? 16 : each > 2048 ? 2048 : each;
}

struct sort_scratch {
    char *spare;
    uint64_t *samples; /* By member, then by boundary. */
    uint64_t *splits;
};

static inline struct sort_scratch sort_carve(struct carver *carver,
                                             const struct sort_params *params, int members)
{
    struct sort_scratch at;
    uint64_t pairs = (uint64_t)members * (uint64_t)(members - 1);
    at.spare = (char *)carve(carver, params->scratch_bytes, 1);
    at.samples = (uint64_t *)carve(carver, pairs * sort_samples_each(members), sizeof(uint64_t));
    at.splits = (uint64_t *)carve(carver, members > 1 ? params->count / SORT_MIN_TILE + 2 : 0,
                                  sizeof(uint64_t));
    return at;
}

struct sort_kernels {
    solver_kernel *sort, *sample, *merge;
};

enum status sort_solve(const struct op_call *call, const struct sort_kernels *kernels,
                       struct error *err);

#endif
