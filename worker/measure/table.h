/* A task's launches, gathered by kernel. */
#ifndef WARPQ_WORKER_MEASURE_TABLE_H
#define WARPQ_WORKER_MEASURE_TABLE_H

#include "worker/measure/meter.h"

/* All launches of one kernel in one step. An unknown figure is NaN, and so stays unknown in sums.
 */
struct row {
    const struct metered_call *call; /* The first. */
    char name[KERNEL_NAME_SIZE];
    double launches, seconds, longest_s;
    struct cost cost;
    const struct launch_shape *shape; /* Of the longest launch; NULL if none was traced. */
    const double *counters;           /* Of the first, if they were read. */
};

struct table {
    struct row *rows; /* The caller frees them. They point into the meter. */
    size_t count;
};

struct table table_of(const struct meter *meter);

#endif
