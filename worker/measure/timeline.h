/* When each stage of a task was at work on one rank. */
#ifndef WARPQ_WORKER_MEASURE_TIMELINE_H
#define WARPQ_WORKER_MEASURE_TIMELINE_H

#include "proto/figures.h"

struct span {
    enum stage stage;
    uint64_t start_ns, end_ns;
    uint64_t bytes;                  /* That it moved. */
    const struct metered_call *call; /* Of a kernel or a collective. */
    const char *library_name;
};

struct timeline {
    struct span *spans;
    size_t count;
};

struct stage_times {
    uint64_t busy_ns[STAGE_COUNT]; /* The union of the stage's spans. */
    uint64_t summed_ns;            /* Of the pipeline's stages. */
    uint64_t hidden_ns;            /* What running those at once saved. */
};

void timeline_add(struct timeline *timeline, struct span span);

/* Sorts the spans. */
struct stage_times timeline_measure(struct timeline *timeline);

#endif
