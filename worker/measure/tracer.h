/* The GPU's own record of what ran on it and when, whoever launched it. A process has one tracer.
 */
#ifndef WARPQ_WORKER_MEASURE_TRACER_H
#define WARPQ_WORKER_MEASURE_TRACER_H

#include <stdbool.h>
#include <stdint.h>

#include "kernels/device.h"
#include "proto/figures.h"

struct launch_shape {
    int grid[3], block[3];
    int registers;
    int shared_bytes, local_bytes;
    bool cooperative;
    int blocks_per_sm;
    double occupancy; /* Theoretical; NaN if the toolkit does not know the card. */
    const char *limiter;
};

enum counter {
    COUNTER_WARPS_ACTIVE_PERCENT,
    COUNTER_ISSUE_PERCENT, /* Of the cycles in which a scheduler could have issued. */
    COUNTER_THREADS_PER_WARP,
    COUNTER_WORKING_THREADS_PER_WARP, /* Not counting those whose predicate is off. */
    COUNTER_DRAM_BYTES,
    COUNTER_DRAM_READ_BYTES,
    COUNTER_DRAM_WRITE_BYTES,
    COUNTER_LOAD_SECTORS,
    COUNTER_LOAD_REQUESTS,
    COUNTER_STORE_SECTORS,
    COUNTER_STORE_REQUESTS,
    COUNTER_BANK_CONFLICTS,
    COUNTER_SHARED_WAVEFRONTS,
    COUNTER_COUNT
};

enum trace_kind { TRACE_KERNEL, TRACE_COPY_IN, TRACE_COPY_OUT };

struct trace_record {
    enum trace_kind kind;
    uint64_t tag;
    uint64_t start_ns, end_ns;           /* On `clock_steady_ns`. */
    uint64_t bytes;                      /* Of a copy. */
    char library_name[KERNEL_NAME_SIZE]; /* Empty for a kernel of ours. */
    struct launch_shape shape;
    double *counters; /* Owned, if a replay read them. NaN for one that the chip lacks. */
};

static inline double trace_seconds(const struct trace_record *record)
{
    return 1e-9 * (double)(record->end_ns - record->start_ns);
}

/* The records of one task. */
struct trace;

/* Any thread may make these calls. */
struct tracer {
    struct trace *(*open)(void);

    /* What this thread starts between the two calls is recorded under `tag`. The rest is not. */
    void (*begin)(struct trace *trace, uint64_t tag);
    void (*end)(void);

    /* Kernels are not recorded meanwhile, so that the card's counters see nothing of ours. */
    void (*pause)(bool paused);

    /* Brings records to their traces, in some 100 us. What one thread started between two flushes
     * comes all together, once all of it has ended. */
    void (*flush)(void);
    bool (*is_complete)(const struct trace *trace);

    /* Ends the trace. The caller frees the records that it has. */
    struct trace_record *(*close)(struct trace *trace, size_t *count);
};

enum trace_mode {
    /* Kernels may overlap, but each block runs code that takes its time. That is lost in long
     * blocks; a kernel of 1,024-thread blocks with one store a thread ran a third longer. */
    TRACE_CONCURRENT,
    /* Kernels run as they were compiled, one at a time. */
    TRACE_SERIAL
};

/* Fails where another tool holds CUPTI, as under ncu. */
enum status cupti_tracer_open(const struct device *device, enum trace_mode mode,
                              const struct tracer **tracer, struct error *err);

#endif
