#include "kernels/ops/paths/search.h"

extern const struct op sssp_op, widest_path_op;

static const struct param params[] = {
    {.name = "source",
     .type = PARAM_ANY,
     .offset = offsetof(struct search_params, source),
     .help = "The label of the vertex where every path starts, as a number or a string."},
    {0},
};

static enum status lay_out(const struct op *op, const struct search_params *search,
                           struct op_layout *layout, struct error *err)
{
    TRY(graph_op_check_weights(op, layout, FLAW_NAN, err));
    graph_op_lay_out(layout, DTYPE_FLOAT64);
    graph_op_read(layout, GRAPH_OUT_STARTS);
    graph_op_read(layout, GRAPH_TARGETS);
    if (layout->graph->weighted)
        graph_op_read(layout, GRAPH_WEIGHTS);
    struct carver carver = {0};
    search_carve(&carver, layout);
    layout->scratch_bytes = carver.bytes;
    layout->source_label = search->source;
    layout->most_iterations = 20; /* It depends on the graph; this suits a social one. */
    return WQ_OK;
}

static enum status lay_out_shortest(void *parsed, const struct shape *inputs,
                                    struct op_layout *layout, struct error *err)
{
    (void)inputs;
    return lay_out(&sssp_op, parsed, layout, err);
}

static enum status lay_out_widest(void *parsed, const struct shape *inputs,
                                  struct op_layout *layout, struct error *err)
{
    (void)inputs;
    ((struct search_params *)parsed)->widest = true;
    return lay_out(&widest_path_op, parsed, layout, err);
}

#define EXAMPLE(op)                                                                                \
    "{\"op\": \"" op "\", \"params\": {\"source\": 0}, \"inputs\": {\"graph\": "                   \
    "[[0, 1, 4], [1, 2, 3], [0, 2, 2], [3, 0, 1]]}}"

const struct op sssp_op = {
    .name = "sssp",
    .summary = "The length of the shortest path to each vertex; Infinity where there is none.",
    .example = EXAMPLE("sssp"),
    .inputs = {"graph"},
    .takes_graph = true,
    .params = params,
    .params_size = sizeof(struct search_params),
    .lay_out = lay_out_shortest,
};

const struct op widest_path_op = {
    .name = "widest_path",
    .summary = "The largest bottleneck of any path to each vertex; 0 where there is none.",
    .example = EXAMPLE("widest_path"),
    .inputs = {"graph"},
    .takes_graph = true,
    .params = params,
    .params_size = sizeof(struct search_params),
    .lay_out = lay_out_widest,
};
