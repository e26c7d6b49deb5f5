/* PageRank's driver. A gang's members meet between the halves of each iteration. */
#include <math.h>

#include "kernels/ops/pagerank/pagerank.h"

struct driver {
    struct solver *solver;
    solver_kernel *kernel;
    struct pagerank_work work;
    struct pagerank_state state;
};

/* A pull reads each entry, and each offer at least once, and writes the sums. An update reads three
 * vectors and writes two. */
static struct cost cost_of(const struct pagerank_work *work, double pulls, double updates)
{
    double entries = (double)work->share.count * (work->shares ? 2 : 1);
    return (struct cost){
        4 * (pulls * (entries + 2.0 * work->vertices) + updates * 5 * work->vertices),
        pulls * entries + updates * 6 * work->vertices};
}

static enum status launch(struct driver *driver, bool pulls, bool updates, struct error *err)
{
    struct solver *solver = driver->solver;
    struct pagerank_work *work = &driver->work;
    int64_t before = driver->state.iterations;
    work->pulls = pulls;
    work->updates = updates;
    TRY(solver->ops->launch(solver, pulls ? NULL : "update", driver->kernel, work, sizeof *work,
                            err));
    TRY(solver_read(solver, &driver->state, work->at.state, sizeof driver->state, err));
    double made = (double)(driver->state.iterations - before);
    solver->ops->charge(solver, cost_of(work, updates ? pulls * made : 1, made));
    work->starts = false;
    return WQ_OK;
}

static enum status solve_alone(struct driver *driver, struct error *err)
{
    do {
        TRY(launch(driver, true, true, err));
        TRY(solver_check_in(driver->solver, err));
    } while (!pagerank_is_over(&driver->work.params, &driver->state));
    return WQ_OK;
}

struct note {
    struct pagerank_tail tail;
    uint64_t is_over;
};

static enum status share_sums(struct driver *driver, const struct note *notes, struct error *err)
{
    struct solver *solver = driver->solver;
    struct device *device = solver->call->device;
    struct pagerank_tail tails[GANG_MAX_MEMBERS];
    struct range parts[GANG_MAX_MEMBERS];
    for (int m = 0; m < solver->members; m++) {
        tails[m] = notes[m].tail;
        parts[m] = (struct range){tails[m].first * sizeof(float),
                                  (tails[m].end - tails[m].first) * sizeof(float)};
    }
    TRY(device->ops->queue_copy(device, COPY_IN, driver->work.at.tails, tails,
                                (size_t)solver->members * sizeof *tails, err));
    return solver->ops->gather(solver, (char *)driver->work.at.sums, parts, err);
}

/* Unlike cards may round the change apart, so the first member to find it small ends it for all.
 * The others then make an update that only writes their output. */
static enum status solve_together(struct driver *driver, struct error *err)
{
    struct solver *solver = driver->solver;
    struct pagerank_work *work = &driver->work;
    work->members = solver->members;
    for (;;) {
        struct note notes[GANG_MAX_MEMBERS];
        bool is_over = !work->starts && pagerank_is_over(&work->params, &driver->state);
        if (!is_over)
            TRY(launch(driver, true, false, err));
        TRY(solver->ops->confer(solver, &(struct note){driver->state.tail, is_over}, sizeof *notes,
                                notes, err));
        if (is_over)
            return WQ_OK;
        for (int m = 0; m < solver->members; m++) {
            if (notes[m].is_over) {
                work->params.iterations = driver->state.iterations;
                return launch(driver, false, true, err);
            }
        }
        if (work->params.iterations > 0)
            TRY(share_sums(driver, notes, err));
        TRY(launch(driver, false, true, err));
    }
}

enum status pagerank_solve(struct solver *solver, solver_kernel *kernel, struct error *err)
{
    const struct op_call *call = solver->call;
    const struct pagerank_params *params = call->params;
    const struct graph_facts *graph = solver->layout->graph;
    struct driver driver = {
        .solver = solver,
        .kernel = kernel,
        .work = {.params = *params,
                 .starts = true,
                 .vertices = (uint32_t)graph->vertices,
                 .share = graph_op_share(solver, GRAPH_SOURCES),
                 .places = graph_op_part(solver, GRAPH_PLACES),
                 .sources = graph_op_part(solver, GRAPH_SOURCES),
                 .in_starts = graph_op_part(solver, GRAPH_IN_STARTS),
                 .out_starts = graph_op_part(solver, GRAPH_OUT_STARTS),
                 .shares = graph_op_part(solver, GRAPH_SHARES),
                 .weightless = graph_op_part(solver, GRAPH_WEIGHTLESS),
                 .at = pagerank_carve(&(struct carver){.memory = call->scratch}, solver->layout),
                 .output = call->output}};
    TRY(solver->members == 1 ? solve_alone(&driver, err) : solve_together(&driver, err));
    const struct pagerank_state *state = &driver.state;
    solver->outcome =
        (struct solver_outcome){.iterations = (uint64_t)state->iterations,
                                .converged = pagerank_has_converged(params, state),
                                .change = state->iterations > 0 ? state->totals.change : NAN,
                                .edges = (double)state->iterations * (double)graph->edges};
    return WQ_OK;
}
