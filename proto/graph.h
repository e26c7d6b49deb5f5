/* A graph as it is stored and as the kernels read it: a few facts, and arrays that we call parts.
 *
 * Users know a vertex by its label, and results list the vertices in the labels' order. Kernels
 * know it by its place. First come the vertices with an out-degree of 32 or more, in descending
 * order of its bit length, and then all others; within each class they go as their labels do. So
 * the few that most edges start from lie together, and a mesh keeps its neighbours near. */
#ifndef WARPQ_PROTO_GRAPH_H
#define WARPQ_PROTO_GRAPH_H

#include "proto/shape.h"

/* In GRAPH_SOURCES, marks the last entry of each vertex. */
#define GRAPH_LAST 0x80000000U
#define GRAPH_MAX_VERTICES (GRAPH_LAST - 2)

enum graph_part {
    GRAPH_PLACES, /* uint32, in the labels' order. All other parts go by place, and hold places. */

    /* The edges, by source and then by target. */
    GRAPH_OUT_STARTS, /* uint64: where each vertex's begin, and then where they all end. */
    GRAPH_TARGETS,    /* uint32 */
    GRAPH_WEIGHTS,    /* float64; empty unless `weighted`. No zero is negative. */

    /* The edges again, by target and then by source. A vertex that no edge leads to has one entry,
     * from the place after the last, so that counting GRAPH_LAST tells whose an entry is. */
    GRAPH_IN_STARTS, /* uint64, as above. */
    GRAPH_SOURCES,   /* uint32 */

    /* Empty unless `weighted`. They mean nothing if a weight is negative or not finite. */
    GRAPH_SHARES,     /* float32 for each entry: its weight over all from its source, or 0. */
    GRAPH_WEIGHTLESS, /* bool for each vertex: no edge from it has any weight. */

    GRAPH_PART_COUNT
};

enum graph_flaw { FLAW_NEGATIVE, FLAW_NAN, FLAW_INFINITE, FLAW_COUNT };

struct graph_facts {
    uint64_t vertices;
    uint64_t edges;   /* Each way of an undirected edge counts, but a loop counts once. */
    uint64_t entries; /* Of GRAPH_SOURCES. */
    bool weighted;

    /* The first line of the user's file that gives such a weight, or 0. */
    uint64_t flaw_lines[FLAW_COUNT];

    /* Of the labels, which follow the parts; see graph_file.h. */
    uint64_t name_bytes; /* 0 if they are numbers. */
    bool signed_labels;  /* Some number is negative. */
};

struct shape graph_part_shape(const struct graph_facts *facts, enum graph_part part);

/* Where it begins in the graph's file. For GRAPH_PART_COUNT, where the labels do. */
uint64_t graph_part_offset(const struct graph_facts *facts, enum graph_part part);

#endif
