/* The blob of a `done` message: what one member measured, and its small outputs. The daemon splices
 * the texts into its records and adds up the tallies, so a job of one rank is never parsed. */
#ifndef WARPQ_PROTO_FIGURES_H
#define WARPQ_PROTO_FIGURES_H

#include <stdio.h>

#include "proto/message.h"
#include "proto/names.h"

#define KERNEL_NAME_SIZE 128

/* Those before STAGE_PEER make up the pipeline. Stored traces hold these numbers. */
enum stage {
    STAGE_READ,
    STAGE_COPY_IN,
    STAGE_KERNEL,
    STAGE_COPY_OUT,
    STAGE_WRITE,
    STAGE_PEER,
    STAGE_COUNT
};

enum transfer { TRANSFER_IN, TRANSFER_OUT, TRANSFER_PEER, TRANSFER_COUNT };

extern const char *const transfer_names[TRANSFER_COUNT];

/* In both, what was not measured is NaN. */
struct kernel_tally {
    char op[NAME_SIZE], name[KERNEL_NAME_SIZE];
    double launches, seconds, bytes, flops;
    double theoretical, achieved;
};

struct tally {
    double summed_s, hidden_s; /* The two sides of `overlap`. */
    double transfer_bytes[TRANSFER_COUNT], transfer_seconds[TRANSFER_COUNT];
    double cache_hits, cache_misses;
    uint64_t kernel_count;
};

static inline double tally_overlap(double summed_s, double hidden_s)
{
    return summed_s == 0 ? 0 : hidden_s / summed_s;
}

/* The blob has them in this order, each text with its NUL. */
struct figures {
    const struct tally *tally; /* NULL if the task has none. */
    const struct kernel_tally *kernels;
    const char *metrics; /* The job's "metrics", but for its two times. */
    const char *trace;   /* See server/formats/trace.h. */
    const char *outputs; /* The member's own rows of each small output, in order. */
    size_t output_bytes;
};

/* `done` owns its blob, and the result points into it. */
struct figures figures_of(const struct message *done);

#endif
