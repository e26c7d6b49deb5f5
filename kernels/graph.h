/* What the graph ops share. Each member of a gang holds an even run of the edges, which may begin
 * and end in the middle of a vertex's, and all of every vector that has a value for each vertex. */
#ifndef WARPQ_KERNELS_GRAPH_H
#define WARPQ_KERNELS_GRAPH_H

#include "kernels/solver.h"
#include "proto/graph.h"

/* For `lay_out`: the op solves, and gives a value of this type for each vertex. */
void graph_op_lay_out(struct op_layout *layout, enum dtype dtype);

/* For `lay_out`: makes a part the next input. */
void graph_op_read(struct op_layout *layout, enum graph_part part);

/* For `lay_out`: refuses a graph that has a weight with any flaw up to `last`. */
enum status graph_op_check_weights(const struct op *op, const struct op_layout *layout,
                                   enum graph_flaw last, struct error *err);

/* On the device; NULL if the op does not read it. */
const void *graph_op_part(const struct solver *solver, enum graph_part part);

/* The member's run of a part that is shared out. */
struct range graph_op_share(const struct solver *solver, enum graph_part part);

/* The vertex that has this edge, or `vertices` if it is past the last. */
BOTH_BACK_ENDS uint32_t graph_vertex_of(const uint64_t *starts, uint32_t vertices, uint64_t edge)
{
    uint32_t low = 0;
    for (uint32_t high = vertices; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (starts[middle + 1] <= edge)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Those of a vertex's edges that lie in the share, counted from its first. */
BOTH_BACK_ENDS struct range graph_edges_in(const uint64_t *starts, uint32_t vertex,
                                           struct range share)
{
    uint64_t first = starts[vertex] > share.first ? starts[vertex] - share.first : 0;
    uint64_t end = starts[vertex + 1] > share.first ? starts[vertex + 1] - share.first : 0;
    end = end < share.count ? end : share.count;
    struct range edges = {first, end > first ? end - first : 0};
    return edges;
}

#endif
