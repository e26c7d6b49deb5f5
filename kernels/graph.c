#include "kernels/graph.h"

#include <inttypes.h>

void graph_op_lay_out(struct op_layout *layout, enum dtype dtype)
{
    layout->outputs[0] = (struct shape){dtype, 1, {layout->graph->vertices}};
    layout->split = SPLIT_ROWS;
    layout->solves = true;
    graph_op_read(layout, GRAPH_PLACES);
}

void graph_op_read(struct op_layout *layout, enum graph_part part)
{
    bool by_edge = part == GRAPH_TARGETS || part == GRAPH_WEIGHTS || part == GRAPH_SOURCES ||
                   part == GRAPH_SHARES;
    struct shape shape = graph_part_shape(layout->graph, part);
    layout->inputs[layout->input_count++] = (struct op_input_layout){
        .name = "graph",
        .whole = !by_edge,
        .bytes_per_unit = (double)shape_bytes(&shape) / (double)(layout->graph->vertices + 1),
        .graph_part = (int)part};
}

enum status graph_op_check_weights(const struct op *op, const struct op_layout *layout,
                                   enum graph_flaw last, struct error *err)
{
    static const char *const flaws[] = {
        [FLAW_NEGATIVE] = "a negative", [FLAW_NAN] = "a NaN", [FLAW_INFINITE] = "an infinite"};
    for (enum graph_flaw flaw = 0; flaw < FLAW_COUNT && flaw <= last; flaw++)
        if (layout->graph->flaw_lines[flaw] > 0)
            return FAIL_INPUT(err, "graph",
                              "%s cannot use %s weight, and the graph has one on line %" PRIu64,
                              op->name, flaws[flaw], layout->graph->flaw_lines[flaw]);
    return WQ_OK;
}

const void *graph_op_part(const struct solver *solver, enum graph_part part)
{
    for (size_t i = 0; i < solver->layout->input_count; i++)
        if (solver->layout->inputs[i].graph_part == (int)part)
            return solver->call->inputs[i];
    return NULL;
}

struct range graph_op_share(const struct solver *solver, enum graph_part part)
{
    struct shape shape = graph_part_shape(solver->layout->graph, part);
    return shape_share_rows(&shape, solver->member, solver->members);
}
