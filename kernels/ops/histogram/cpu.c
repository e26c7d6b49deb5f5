/* Each thread counts in bins of its own, against a list of the rounded edges. */
#include <stdlib.h>

#include "kernels/device/cpu/parallel.h"
#include "kernels/ops/histogram/histogram.h"
#include "proto/base.h"
#include "proto/element.h"

static double listed_edge(const void *edges, int edge)
{
    return ((const double *)edges)[edge];
}

/* Every thread of a team calls it. */
static void count_share(const struct op_call *call, const double *edges)
{
    const struct histogram_params *params = call->params;
    uint64_t *counts = alloc_zeroed((size_t)params->bins, sizeof *counts);
#pragma omp for nowait
    for (uint64_t i = 0; i < call->count; i++) {
        double value = element_load_real(call->input_dtypes[0], call->inputs[0], i);
        int bin = histogram_find_bin(params, value, listed_edge, edges);
        if (bin >= 0)
            counts[bin]++;
    }
#pragma omp critical
    for (int64_t bin = 0; bin < params->bins; bin++)
        ((uint64_t *)call->output)[bin] += counts[bin];
    free(counts);
}

static enum status run(const struct op_call *call, struct error *err)
{
    (void)err;
    const struct histogram_params *params = call->params;
    double *edges = alloc_zeroed((size_t)params->bins + 1, sizeof *edges);
    for (int64_t edge = 0; edge <= params->bins; edge++)
        edges[edge] = histogram_rounded_edge(params, call->input_dtypes[0], edge);
#pragma omp parallel if (call->count >= PARALLEL_MIN_ELEMENTS)
    count_share(call, edges);
    free(edges);
    return WQ_OK;
}

static enum status finish(const struct op_call *call, struct error *err)
{
    (void)err;
    uint64_t bins = (uint64_t)((const struct histogram_params *)call->params)->bins;
    const uint64_t *partials = call->inputs[0];
    for (uint64_t bin = 0; bin < bins; bin++) {
        uint64_t total = 0;
        for (uint64_t member = 0; member < call->count; member++)
            total += partials[member * bins + bin];
        ((uint64_t *)call->output)[bin] = total;
    }
    return WQ_OK;
}

const struct op_kernels histogram_cpu = {.run = run, .finish = finish};
