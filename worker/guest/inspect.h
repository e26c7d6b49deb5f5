/* Kernels of ours that look at what a user's kernel left. All are only queued, and write their
 * answers to pinned memory. */
#ifndef WARPQ_WORKER_GUEST_INSPECT_H
#define WARPQ_WORKER_GUEST_INSPECT_H

#include "kernels/device.h"
#include "proto/dtype.h"

#define NOTHING_FOUND UINT64_MAX

/* Bytes that should all be `pattern`. */
struct guard {
    char *start;
    uint64_t bytes;
    uint8_t pattern;
};

enum status inspect_fill_guards(struct device *device, const struct guard *guards, size_t count,
                                struct error *err);

/* Of one guard or more. `*address` becomes the lowest that differs, or NOTHING_FOUND. */
enum status inspect_guards(struct device *device, const struct guard *guards, size_t count,
                           uint64_t *address, struct error *err);

struct comparison {
    const void *got, *want;
    enum dtype got_dtype, want_dtype;
    uint64_t count;
    bool one_wanted; /* `want` is one element, for all. */
    double rtol, atol;
};

/* An error of NaN ranks above all others. */
struct verdict {
    uint64_t mismatches;
    double max_error; /* Of any element. */
    uint64_t index;   /* The first of the mismatches with the largest error, */
    double got, want; /* its values, */
    uint64_t rank;    /* and a number that is higher for a larger error. */
};

enum status inspect_values(struct device *device, const struct comparison *comparison,
                           struct verdict *verdict, struct error *err);

#endif
