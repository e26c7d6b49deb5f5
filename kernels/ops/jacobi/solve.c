/* Jacobi's driver. A gang's members swap halos once a pass. */
#include "kernels/ops/jacobi/jacobi.h"
#include "proto/base.h"

/* With no tolerance, a gang meets only to learn whether its job was called off. */
enum { PASSES_BETWEEN_MEETINGS = 8 };

_Static_assert(sizeof(struct jacobi_moves) <= SOLVER_NOTE_BYTES, "a member tells its moves");

struct driver {
    struct solver *solver;
    solver_kernel *kernel;
    struct jacobi_loop loop;
    struct jacobi_scratch scratch;
    uint64_t row_bytes;
};

/* Of the iterations, only the first reads memory and only the last writes it. */
static struct cost cost_of(const struct driver *driver, int64_t rows, int64_t passes,
                           int64_t iterations)
{
    return (struct cost){2 * (double)passes * (double)rows * (double)driver->row_bytes,
                         4 * (double)iterations * (double)rows * driver->loop.pass.width};
}

static enum status run_loop(struct driver *driver, struct error *err)
{
    struct solver *solver = driver->solver;
    struct jacobi_loop *loop = &driver->loop;
    struct jacobi_progress before = loop->progress;
    TRY(solver->ops->launch(solver, NULL, driver->kernel, loop, sizeof *loop, err));
    TRY(solver_read(solver, &loop->progress, &loop->board->progress, sizeof before, err));
    solver->ops->charge(solver,
                        cost_of(driver, loop->pass.count, loop->progress.passes - before.passes,
                                loop->progress.done - before.done));
    return solver_check_in(solver, err);
}

static enum status make_rows(const struct driver *driver, const char *role, struct jacobi_pass pass,
                             int64_t top, int64_t bottom, struct error *err)
{
    struct solver *solver = driver->solver;
    if (top >= bottom)
        return WQ_OK;
    pass.top = top;
    pass.bottom = bottom;
    TRY(solver->ops->launch(solver, role, driver->kernel, &pass, sizeof pass, err));
    solver->ops->charge(solver, cost_of(driver, bottom - top, 1, pass.levels));
    return WQ_OK;
}

/* The rows that need no halo are made while the halos travel. */
static enum status make_share(const struct driver *driver, struct jacobi_pass pass,
                              struct error *err)
{
    struct solver *solver = driver->solver;
    if (solver->members == 1)
        return make_rows(driver, NULL, pass, 0, pass.count, err);
    struct letter out[GANG_MAX_MEMBERS] = {0};
    struct letter in[GANG_MAX_MEMBERS] = {0};
    uint64_t bytes = (uint64_t)pass.levels * driver->row_bytes;
    int64_t top = 0;
    int64_t bottom = pass.count;
    if (pass.count > 0 && pass.first > 0) {
        top = pass.levels;
        out[solver->member - 1] = (struct letter){(char *)pass.from, bytes};
        in[solver->member - 1] = (struct letter){driver->scratch.above, bytes};
    }
    if (pass.first + pass.count < pass.height) {
        bottom -= pass.levels;
        out[solver->member + 1] =
            (struct letter){(char *)pass.from + (uint64_t)bottom * driver->row_bytes, bytes};
        in[solver->member + 1] = (struct letter){driver->scratch.below, bytes};
    }
    TRY(solver->ops->post_letters(solver, out, in, bytes, err));
    TRY(make_rows(driver, NULL, pass, top, bottom, err));
    TRY(solver->ops->await_letters(solver, err));
    TRY(make_rows(driver, "rim", pass, 0, top, err));
    return make_rows(driver, "rim", pass, bottom > top ? bottom : top, pass.count, err);
}

static enum status meet(struct solver *solver, const struct jacobi_moves *on_device,
                        struct jacobi_moves *moves, struct error *err)
{
    struct jacobi_moves all[GANG_MAX_MEMBERS];
    if (on_device)
        TRY(solver_read(solver, moves, on_device, sizeof *moves, err));
    TRY(solver->ops->confer(solver, moves, sizeof *moves, all, err));
    for (int m = 0; m < solver->members; m++)
        for (int level = 0; level < JACOBI_DEPTH; level++)
            moves->bits[level] = max_u64(moves->bits[level], all[m].bits[level]);
    return WQ_OK;
}

static enum status run_pass(struct driver *driver, struct error *err)
{
    struct device *device = driver->solver->call->device;
    struct jacobi_progress *progress = &driver->loop.progress;
    struct jacobi_pass pass = driver->loop.pass;
    pass.levels = jacobi_next_levels(progress);
    pass.from = driver->loop.copies[progress->holder];
    pass.to = driver->loop.copies[jacobi_next_holder(progress)];
    if (progress->tolerance > 0) {
        pass.moves = driver->scratch.board->moves;
        TRY(device->ops->queue_zero(device, pass.moves, sizeof *pass.moves, err));
    }
    TRY(make_share(driver, pass, err));
    struct jacobi_moves moves = {0};
    if (pass.moves || driver->solver->members == 1 ||
        (progress->passes + 1) % PASSES_BETWEEN_MEETINGS == 0)
        TRY(meet(driver->solver, pass.moves, &moves, err));
    jacobi_advance(progress, &moves);
    return WQ_OK;
}

static struct driver driver_for(struct solver *solver)
{
    const struct op_call *call = solver->call;
    const struct jacobi_params *params = call->params;
    const struct shape *grid = &solver->layout->outputs[0];
    struct range rows = shape_share_rows(grid, solver->member, solver->members);
    uint64_t row_bytes = grid->dims[1] * dtype_size(grid->dtype);
    struct jacobi_scratch scratch = jacobi_carve(&(struct carver){.memory = call->scratch},
                                                 solver->layout->members > 1 ? row_bytes : 0);
    /* A halo comes from one neighbour, so it is no deeper than the smallest share that has rows. */
    uint64_t depth = solver->members > 1 ? grid->dims[0] / (uint64_t)solver->members : JACOBI_DEPTH;
    struct jacobi_loop loop = {.pass = {.dtype = grid->dtype,
                                        .width = (int)grid->dims[1],
                                        .height = (int64_t)grid->dims[0],
                                        .first = (int64_t)rows.first,
                                        .count = (int64_t)rows.count,
                                        .bottom = (int64_t)rows.count,
                                        .above = scratch.above,
                                        .below = scratch.below},
                               .copies = {(void *)call->inputs[0], call->output, solver->spare},
                               .progress = {.limit = params->iterations,
                                            .depth = (int)max_u64(min_u64(depth, JACOBI_DEPTH), 1),
                                            .tolerance = params->tolerance,
                                            .change = NAN},
                               .board = scratch.board};
    return (struct driver){
        .solver = solver, .loop = loop, .scratch = scratch, .row_bytes = row_bytes};
}

enum status jacobi_solve(struct solver *solver, solver_kernel *pass, solver_kernel *loop,
                         struct error *err)
{
    struct driver driver = driver_for(solver);
    const struct jacobi_progress *progress = &driver.loop.progress;
    bool loops = loop && solver->members == 1;
    driver.kernel = loops ? loop : pass;
    while (!jacobi_is_over(progress))
        TRY(loops ? run_loop(&driver, err) : run_pass(&driver, err));
    solver->outcome.iterations = (uint64_t)progress->done;
    solver->outcome.converged = progress->converged;
    solver->outcome.change = progress->change;
    return WQ_OK;
}
