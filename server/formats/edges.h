/* A graph as its file lists it: what the readers fill, and `graph_store` takes. */
#ifndef WARPQ_SERVER_FORMATS_EDGES_H
#define WARPQ_SERVER_FORMATS_EDGES_H

#include <math.h>

#include "proto/graph.h"
#include "server/formats/label_set.h"

#define EDGES_MAX UINT32_MAX

/* Whether each edge but a loop also leads back, and with which weight. */
enum way_back { BACK_NONE, BACK_SAME, BACK_NEGATED };

/* What a reader has seen go by. */
struct edge_notes {
    uint64_t flaw_lines[FLAW_COUNT];
    uint64_t highest; /* Of the labels that are numbers and not negative. */
    bool has_negative;
};

/* All zeros are empty. */
struct edges {
    uint64_t count;
    struct bulk sources, targets; /* uint64: a number's bits, or a name's handle. */
    struct bulk weights;          /* union scalar */
    bool weighted, named;
    enum way_back way_back;
    uint64_t vertices; /* If the file declares them. They are then labelled from 1. */
    struct edge_notes notes;
    struct label_set labels;
    struct budget budget;
};

/* Refuses what a header promises, if that is over a limit. */
enum status edges_check(const struct edges *edges, uint64_t count, struct error *err);

/* Makes room for that many in all. */
enum status edges_reserve(struct edges *edges, uint64_t count, struct error *err);

/* Leaves all zeros. */
void edges_release(struct edges *edges);

void edges_move(struct edges *edges, uint64_t to, struct range from);

/* `later` is of lines further down. */
void edge_notes_merge(struct edge_notes *notes, const struct edge_notes *later);

/* Gives the label's bits. */
static inline uint64_t edge_note_number(struct edge_notes *notes, uint64_t size, bool negative)
{
    if (negative && size > 0) {
        notes->has_negative = true;
        return -size;
    }
    notes->highest = size > notes->highest ? size : notes->highest;
    return size;
}

struct edge {
    uint64_t ends[2];
    double weight;
};

void edge_note_flaws(struct edge_notes *notes, double weight, uint64_t line);

static inline void edges_put(const struct edges *edges, uint64_t at, struct edge edge,
                             uint64_t line, struct edge_notes *notes)
{
    ((uint64_t *)edges->sources.at)[at] = edge.ends[0];
    ((uint64_t *)edges->targets.at)[at] = edge.ends[1];
    if (!edges->weighted)
        return;
    ((union scalar *)edges->weights.at)[at].real = edge.weight + 0.0; /* No zero stays negative. */
    if (!(edge.weight >= 0 && edge.weight < INFINITY))
        edge_note_flaws(notes, edge.weight, line);
    if (edges->way_back == BACK_NEGATED && edge.ends[0] != edge.ends[1])
        edge_note_flaws(notes, -edge.weight, line);
}

#endif
