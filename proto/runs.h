/* A part of an array that lies in runs of equal length, such as a tile of a matrix. Positions in
 * it count its own bytes, as if the runs stood side by side. */
#ifndef WARPQ_PROTO_RUNS_H
#define WARPQ_PROTO_RUNS_H

#include "proto/base.h"
#include "proto/shape.h"

/* Zeroed, it is the whole array. */
struct runs {
    uint64_t offset;       /* Of the first. */
    uint64_t width, pitch; /* Their length, and from one to the next. Equal if there is no gap. */
};

/* Where in the array the range begins, and how much of it lies there in one stretch. */
static inline struct range runs_first_stretch(struct runs runs, struct range range)
{
    if (runs.width == runs.pitch)
        return (struct range){runs.offset + range.first, range.count};
    uint64_t column = range.first % runs.width;
    return (struct range){runs.offset + range.first / runs.width * runs.pitch + column,
                          min_u64(runs.width - column, range.count)};
}

#endif
