/* The search's driver. The members meet after each launch, until none has work or news. */
#include <math.h>

#include "kernels/ops/paths/search.h"
#include "proto/base.h"

struct driver {
    struct solver *solver;
    solver_kernel *kernel;
    struct search_work work;
    struct search_state state;
};

struct note {
    uint64_t rounds, edges, news, is_busy;
};

/* Following an edge reads its target, its weight and the target's key. */
static enum status launch(struct driver *driver, struct error *err)
{
    struct solver *solver = driver->solver;
    struct search_work *work = &driver->work;
    uint64_t before = driver->state.edges;
    TRY(solver->ops->launch(solver, NULL, driver->kernel, work, sizeof *work, err));
    TRY(solver_read(solver, &driver->state, work->at.state, sizeof driver->state, err));
    double edges = (double)(driver->state.edges - before);
    solver->ops->charge(solver, (struct cost){edges * (work->weights ? 20 : 12), NAN});
    work->starts = false;
    return WQ_OK;
}

/* `*is_over` once no member has a frontier or news. */
static enum status meet(struct driver *driver, bool *is_over, struct error *err)
{
    struct solver *solver = driver->solver;
    struct search_work *work = &driver->work;
    const struct search_state *state = &driver->state;
    struct note note = {state->rounds, state->edges, min_u64(state->news, work->news_room),
                        !search_is_idle(&state->frontiers[state->rounds % 3])};
    struct note notes[GANG_MAX_MEMBERS];
    TRY(solver->ops->confer(solver, &note, sizeof note, notes, err));

    struct range parts[GANG_MAX_MEMBERS];
    solver->outcome = (struct solver_outcome){.converged = true, .change = NAN};
    *is_over = true;
    for (int m = 0; m < solver->members; m++) {
        *is_over &= notes[m].news == 0 && !notes[m].is_busy;
        solver->outcome.iterations = max_u64(solver->outcome.iterations, notes[m].rounds);
        solver->outcome.edges += (double)notes[m].edges;
        work->news_counts[m] = (uint32_t)notes[m].news;
        parts[m] = (struct range){(uint64_t)m * work->news_room * sizeof *work->at.news,
                                  notes[m].news * sizeof *work->at.news};
    }
    return solver->ops->gather(solver, (char *)work->at.news, parts, err);
}

enum status search_solve(struct solver *solver, solver_kernel *kernel, struct error *err)
{
    const struct op_call *call = solver->call;
    uint64_t vertices = solver->layout->graph->vertices;
    struct driver driver = {
        .solver = solver,
        .kernel = kernel,
        .work = {.widest = ((const struct search_params *)call->params)->widest,
                 .starts = true,
                 .ends = solver->members == 1,
                 .vertices = (uint32_t)vertices,
                 .source = (uint32_t)solver->layout->source,
                 .share = graph_op_share(solver, GRAPH_TARGETS),
                 .members = solver->members,
                 .member = solver->member,
                 .news_room =
                     (uint32_t)divide_up(search_news_room(vertices), (uint64_t)solver->members),
                 .places = graph_op_part(solver, GRAPH_PLACES),
                 .targets = graph_op_part(solver, GRAPH_TARGETS),
                 .out_starts = graph_op_part(solver, GRAPH_OUT_STARTS),
                 .weights = graph_op_part(solver, GRAPH_WEIGHTS),
                 .at = search_carve(&(struct carver){.memory = call->scratch}, solver->layout),
                 .output = call->output}};
    for (bool is_over = false; !is_over;) {
        TRY(launch(&driver, err));
        TRY(meet(&driver, &is_over, err));
    }
    if (driver.work.ends)
        return WQ_OK;
    driver.work.ends = true;
    return launch(&driver, err);
}
