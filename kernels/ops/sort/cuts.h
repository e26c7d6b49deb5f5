/* Where the members of a gang must cut their sorted runs, so that the first `rank` elements of all
 * lie before the cuts. Rounds of regular samples narrow each cut down until it is exact. Equal keys
 * count in the order of their places, so no input makes a share uneven. */
#ifndef WARPQ_KERNELS_OPS_SORT_CUTS_H
#define WARPQ_KERNELS_OPS_SORT_CUTS_H

#include <stdbool.h>

#include "proto/shape.h"

struct cut {
    uint64_t rank;
    int members;

    /* By member: the elements of its run that may lie on either side. At first that is all. */
    struct range *windows;
};

/* A window's samples are its first element, and then every `stride`th. */
struct sample_spacing {
    uint64_t stride, count;
};

struct sample_spacing cut_spacing(struct range window, uint64_t most_samples);

/* Member m's samples are the keys from `keys[m * pitch]` on. `most_samples` is 16 or more. */
void cut_narrow(struct cut *cut, const uint64_t *keys, uint64_t pitch, uint64_t most_samples);

/* Once it is, each window's `first` is the cut. */
bool cut_is_exact(const struct cut *cut);

#endif
