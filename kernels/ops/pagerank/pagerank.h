/* An iteration has two halves. In the pull, each vertex sums what its sources offer. In the update,
 * those sums become ranks, and the ranks new offers. A gang shares the pull out; it gathers the
 * sums, and every member makes the whole update. */
#ifndef WARPQ_KERNELS_OPS_PAGERANK_H
#define WARPQ_KERNELS_OPS_PAGERANK_H

#include "kernels/graph.h"
#include "proto/backend.h"

#define PAGERANK_CHUNK 2048 /* Entries that one warp sums in a row. */
#define PAGERANK_MAX_BLOCKS 1024

struct pagerank_params {
    double damping, tolerance;
    int64_t iterations;
    bool weighted;
};

/* The vertices whose last entry a member has, and what its entries after those came to. */
struct pagerank_tail {
    uint32_t first, end;
    double sum;
};

struct pagerank_totals {
    double change, sunk; /* The L1 change, and the rank of the vertices that offer none. */
};

/* On the device, between launches. */
struct pagerank_state {
    int64_t iterations;
    struct pagerank_totals totals;
    struct pagerank_tail tail;
    int late;
};

struct pagerank_scratch {
    struct pagerank_state *state;
    float *ranks, *sums;
    float *offers;               /* Rank times portion, and a zero for the place after the last. */
    float *portions;             /* What a vertex's rank is scaled by; 0 for a sink. */
    struct pagerank_tail *tails; /* By member. */

    /* The GPU's own. */
    struct pagerank_totals *block_totals;
    uint32_t *chunk_vertices; /* Whose entry each chunk begins with. */
    float *chunk_tails;
};

static inline struct pagerank_scratch pagerank_carve(struct carver *carver,
                                                     const struct op_layout *layout)
{
    uint64_t vertices = layout->graph->vertices;
    uint64_t chunks = layout->graph->entries / PAGERANK_CHUNK / (layout->members > 1 ? 2 : 1) + 3;
    struct pagerank_scratch at;
    at.state = (struct pagerank_state *)carve(carver, 1, sizeof *at.state);
    at.ranks = (float *)carve(carver, vertices, sizeof(float));
    at.sums = (float *)carve(carver, vertices, sizeof(float));
    at.offers = (float *)carve(carver, vertices + 1, sizeof(float));
    at.portions = (float *)carve(carver, vertices, sizeof(float));
    at.tails = (struct pagerank_tail *)carve(carver, GANG_MAX_MEMBERS, sizeof *at.tails);
    at.block_totals =
        (struct pagerank_totals *)carve(carver, PAGERANK_MAX_BLOCKS, sizeof *at.block_totals);
    at.chunk_vertices = (uint32_t *)carve(carver, chunks, sizeof(uint32_t));
    at.chunk_tails = (float *)carve(carver, chunks, sizeof(float));
    return at;
}

/* One launch. If it both pulls and updates, it loops for a slice of time. An update that finds the
 * iterations over writes the output. */
struct pagerank_work {
    struct pagerank_params params;
    bool starts, pulls, updates;
    int members; /* Whose tails an update adds to the sums first; 0 if it pulled them itself. */
    uint32_t vertices;
    struct range share;

    const uint32_t *places, *sources;
    const uint64_t *in_starts, *out_starts;
    const float *shares; /* With `weightless`, or else `out_starts` is there. */
    const uint8_t *weightless;
    struct pagerank_scratch at;
    float *output;
};

BOTH_BACK_ENDS bool pagerank_has_converged(const struct pagerank_params *params,
                                           const struct pagerank_state *state)
{
    return state->iterations > 0 && state->totals.change < params->tolerance;
}

BOTH_BACK_ENDS bool pagerank_is_over(const struct pagerank_params *params,
                                     const struct pagerank_state *state)
{
    return state->iterations == params->iterations || pagerank_has_converged(params, state);
}

BOTH_BACK_ENDS void pagerank_set(const struct pagerank_work *work, uint32_t vertex, float rank,
                                 float portion, struct pagerank_totals *totals)
{
    work->at.ranks[vertex] = rank;
    work->at.offers[vertex] = rank * portion;
    totals->sunk += portion == 0 ? rank : 0;
}

BOTH_BACK_ENDS void pagerank_start(const struct pagerank_work *work, uint32_t vertex,
                                   struct pagerank_totals *totals)
{
    uint64_t ways = work->weightless ? !work->weightless[vertex]
                                     : work->out_starts[vertex + 1] - work->out_starts[vertex];
    work->at.portions[vertex] = ways > 0 ? 1 / (float)ways : 0;
    pagerank_set(work, vertex, (float)(1.0 / work->vertices), work->at.portions[vertex], totals);
}

/* What every vertex gets beside its sum. */
BOTH_BACK_ENDS double pagerank_base(const struct pagerank_work *work, double sunk)
{
    return (1 - work->params.damping + work->params.damping * sunk) / work->vertices;
}

BOTH_BACK_ENDS void pagerank_update(const struct pagerank_work *work, uint32_t vertex, double base,
                                    struct pagerank_totals *totals)
{
    float old = work->at.ranks[vertex];
    float portion = work->at.portions[vertex];
    float rank = (float)(base + work->params.damping * work->at.sums[vertex]);
    totals->change += rank > old ? rank - old : old - rank;
    pagerank_set(work, vertex, rank, portion, totals);
}

BOTH_BACK_ENDS void pagerank_add_tails(const struct pagerank_work *work)
{
    for (const struct pagerank_tail *tail = work->at.tails; tail < work->at.tails + work->members;
         tail++)
        if (tail->end < work->vertices)
            work->at.sums[tail->end] = (float)(work->at.sums[tail->end] + tail->sum);
}

enum status pagerank_solve(struct solver *solver, solver_kernel *kernel, struct error *err);

#endif
