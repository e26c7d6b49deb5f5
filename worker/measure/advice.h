/* What a kernel's figures say its author should try. docs/kernels.md states each rule. */
#ifndef WARPQ_WORKER_MEASURE_ADVICE_H
#define WARPQ_WORKER_MEASURE_ADVICE_H

#include "proto/arch.h"
#include "worker/measure/tracer.h"

/* What the compiler says of a user's kernel. */
struct compiled_facts {
    const char *name;
    int local_bytes, spill_bytes;
    int load_bytes, store_bytes; /* A thread's widest access to global memory. */
};

/* A figure that is not known is NaN, 0 or NULL, and then gives no advice. */
struct kernel_figures {
    const struct arch *arch;
    struct demand demand;
    const struct compiled_facts *compiled;
    double blocks, multiprocessors;
    double bandwidth_fraction, flops_fraction; /* Of the card's peaks. */
    const double *counters;                    /* By `enum counter`. */
};

/* A list of {"code", "message"}. */
json_t *advice_for_kernel(const struct kernel_figures *figures);

/* Adds to such a list if the job's kernels mostly waited for their input. */
void advice_add_transfers(json_t *advice, double copy_in_bytes, double copy_in_s, double kernels_s);

#endif
