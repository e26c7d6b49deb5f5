#include "kernels/ops/pagerank/pagerank.h"

#include <float.h>

extern const struct op pagerank_op;

static const struct param params[] = {
    {.name = "damping",
     .type = PARAM_REAL,
     .min = 0,
     .max = 1,
     .fallback = "0.85",
     .offset = offsetof(struct pagerank_params, damping),
     .help = "The share of each rank that follows the edges."},
    {.name = "iterations",
     .type = PARAM_INT,
     .min = 0,
     .max = 1e12,
     .fallback = "100",
     .offset = offsetof(struct pagerank_params, iterations),
     .help = "The most to make."},
    {.name = "tolerance",
     .type = PARAM_REAL,
     .min = 0,
     .max = DBL_MAX,
     .fallback = "1e-6",
     .offset = offsetof(struct pagerank_params, tolerance),
     .help = "It stops once the ranks change by less, all together; 0 makes every iteration."},
    {.name = "weighted",
     .type = PARAM_BOOL,
     .fallback = "false",
     .offset = offsetof(struct pagerank_params, weighted),
     .help = "Divides a vertex's rank among its edges by their weights, and not evenly."},
    {0},
};

static enum status lay_out(void *parsed, const struct shape *inputs, struct op_layout *layout,
                           struct error *err)
{
    (void)inputs;
    const struct pagerank_params *pagerank = parsed;
    graph_op_lay_out(layout, DTYPE_FLOAT32);
    graph_op_read(layout, GRAPH_IN_STARTS);
    graph_op_read(layout, GRAPH_SOURCES);
    if (pagerank->weighted && layout->graph->weighted) {
        TRY(graph_op_check_weights(&pagerank_op, layout, FLAW_INFINITE, err));
        graph_op_read(layout, GRAPH_SHARES);
        graph_op_read(layout, GRAPH_WEIGHTLESS);
    } else {
        graph_op_read(layout, GRAPH_OUT_STARTS);
    }
    struct carver carver = {0};
    pagerank_carve(&carver, layout);
    layout->scratch_bytes = carver.bytes;
    layout->most_iterations = (double)pagerank->iterations;
    return WQ_OK;
}

const struct op pagerank_op = {
    .name = "pagerank",
    .summary = "Each vertex's PageRank, as float32. The ranks add up to 1.",
    .example = "{\"op\": \"pagerank\", \"inputs\": {\"graph\": [[0, 1], [1, 2], [2, 0], [3, 2]]}}",
    .inputs = {"graph"},
    .takes_graph = true,
    .params = params,
    .params_size = sizeof(struct pagerank_params),
    .lay_out = lay_out,
};
