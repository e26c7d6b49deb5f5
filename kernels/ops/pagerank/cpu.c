/* The pull and the update as plain loops. Sums are added in a fixed order. */
#include "kernels/device/cpu/parallel.h"
#include "kernels/ops/pagerank/pagerank.h"
#include "proto/base.h"
#include "proto/clock.h"

/* Totals are added in this many parts, and so do not depend on the number of threads. */
enum { PARTS = 256 };

static void visit_vertices(const struct pagerank_work *work, bool starts)
{
    struct pagerank_totals *totals = &work->at.state->totals;
    struct pagerank_totals parts[PARTS] = {0};
    double base = starts ? 0 : pagerank_base(work, totals->sunk);
#pragma omp parallel for if (work->vertices >= PARALLEL_MIN_ELEMENTS)
    for (uint64_t part = 0; part < PARTS; part++) {
        uint32_t end = (uint32_t)((part + 1) * work->vertices / PARTS);
        for (uint32_t vertex = (uint32_t)(part * work->vertices / PARTS); vertex < end; vertex++) {
            if (starts)
                pagerank_start(work, vertex, &parts[part]);
            else
                pagerank_update(work, vertex, base, &parts[part]);
        }
    }
    *totals = (struct pagerank_totals){0};
    for (int part = 0; part < PARTS; part++) {
        totals->change += parts[part].change;
        totals->sunk += parts[part].sunk;
    }
}

static void start(const struct pagerank_work *work)
{
    struct range share = work->share;
    *work->at.state = (struct pagerank_state){
        .tail = {.first = graph_vertex_of(work->in_starts, work->vertices, share.first),
                 .end =
                     graph_vertex_of(work->in_starts, work->vertices, share.first + share.count)}};
    work->at.offers[work->vertices] = 0;
    visit_vertices(work, true);
}

static double sum_of(const struct pagerank_work *work, uint32_t vertex)
{
    struct range entries = graph_edges_in(work->in_starts, vertex, work->share);
    double sum = 0;
    for (uint64_t i = entries.first; i < entries.first + entries.count; i++)
        sum +=
            work->at.offers[work->sources[i] & ~GRAPH_LAST] * (work->shares ? work->shares[i] : 1);
    return sum;
}

static void pull(const struct pagerank_work *work)
{
    struct pagerank_tail *tail = &work->at.state->tail;
#pragma omp parallel for schedule(dynamic, 256) if (work->share.count >= PARALLEL_MIN_ELEMENTS)
    for (uint32_t vertex = tail->first; vertex < tail->end; vertex++)
        work->at.sums[vertex] = (float)sum_of(work, vertex);
    tail->sum = tail->end < work->vertices ? sum_of(work, tail->end) : 0;
}

static enum status iterate(const struct op_call *call, struct error *err)
{
    (void)err;
    const struct pagerank_work *work = call->params;
    struct pagerank_state *state = work->at.state;
    uint64_t end_ns = clock_steady_ns() + SOLVER_SLICE_NS;
    if (work->starts)
        start(work);
    for (bool goes_on = true; goes_on && !pagerank_is_over(&work->params, state);) {
        if (work->pulls)
            pull(work);
        if (!work->updates)
            return WQ_OK;
        pagerank_add_tails(work);
        visit_vertices(work, false);
        state->iterations++;
        goes_on = work->pulls && clock_steady_ns() < end_ns;
    }
    for (uint32_t i = 0; i < work->vertices && pagerank_is_over(&work->params, state); i++)
        work->output[i] = work->at.ranks[work->places[i]];
    return WQ_OK;
}

static enum status run(const struct op_call *call, struct error *err)
{
    return pagerank_solve(call->solver, iterate, err);
}

const struct op_kernels pagerank_cpu = {.run = run};
