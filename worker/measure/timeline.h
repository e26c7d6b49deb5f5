/* When each stage of a task was at work on one rank. */
#ifndef WARPQ_WORKER_MEASURE_TIMELINE_H
#define WARPQ_WORKER_MEASURE_TIMELINE_H

#include <stddef.h>
#include <stdint.h>

/* Those before STAGE_PEER make up the pipeline. */
enum stage {
    STAGE_READ,
    STAGE_COPY_IN,
    STAGE_KERNEL,
    STAGE_COPY_OUT,
    STAGE_WRITE,
    STAGE_PEER,
    STAGE_COUNT
};

struct span {
    enum stage stage;
    uint64_t start_ns, end_ns;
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

void timeline_add(struct timeline *timeline, enum stage stage, uint64_t start_ns, uint64_t end_ns);

/* Sorts the spans. */
struct stage_times timeline_measure(struct timeline *timeline);

#endif
