/* The worker's flags. A rank hands its own command line to its children. */
#ifndef WARPQ_WORKER_OPTIONS_H
#define WARPQ_WORKER_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

#include "proto/backend.h"

struct worker_options {
    const char *state;
    const char *access;
    enum backend backend;
    uint64_t device_memory_bytes, cache_memory_bytes; /* UINT64_MAX if not given. */
    uint64_t chunk_bytes;                             /* 0 to go by the job. */
    int reader_threads;                               /* 0 to go by the cores. */
    bool share_gpu;
    bool remote_data; /* Never touch the daemon's folder. */
    bool no_overlap;
    const char *toolkit;
    uint64_t compile_memory_bytes;
    int compile_seconds;
    bool allow_unconfined;
    double drain_s;
    double idle_exit_s, degraded_exit_s; /* INFINITY if not given. */
    double frozen_after_s;
    int argc;
    char **argv;
};

/* Of a job's log. */
#define LOG_MAX_BYTES (128 << 10)

#endif
