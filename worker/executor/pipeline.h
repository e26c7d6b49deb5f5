/* Streams a run of units through the device: read, copy in, compute, copy out, write, all at once.
 * Kernels see chunks of units; the copies move pieces of bytes, whatever the size of a unit. */
#ifndef WARPQ_WORKER_EXECUTOR_PIPELINE_H
#define WARPQ_WORKER_EXECUTOR_PIPELINE_H

#include "worker/executor/array_io.h"
#include "worker/executor/crew.h"
#include "worker/measure/meter.h"

#define PIPELINE_MAX_READERS 32

/* One array on its way in or out. */
struct flow {
    const struct array_io *io;
    char *memory;    /* Of the first unit, on the device. */
    uint64_t offset; /* Of the first unit, in the array. */
    uint64_t unit_bytes;
};

struct pass {
    uint64_t units;
    struct flow loads[OP_MAX_INPUTS];
    size_t load_count;
    struct flow save; /* Its `io` is NULL if nothing goes out. */

    /* Queues the kernels for a chunk; NULL for a pass that only moves bytes. */
    enum status (*compute)(void *context, struct range chunk, struct error *err);
    void *context;
};

struct pipeline {
    /* Set these, then open it. */
    struct device *device;
    struct meter *meter;
    int readers;
    uint64_t chunk_bytes;
    bool take_turns;

    uint64_t piece_bytes;
    char *staging; /* A piece for each lane. */
    struct crew crew;
};

/* How many lanes the device must be opened with. */
int pipeline_lanes(int readers);

enum status pipeline_open(struct pipeline *pipeline, struct error *err);

/* The device is at rest when this returns. */
enum status pipeline_run(struct pipeline *pipeline, const struct pass *pass, struct error *err);

#endif
