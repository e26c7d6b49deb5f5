/* One pass over the grid makes several iterations, from one copy of it into another. A cell's mean
 * is ((up + down) + (left + right)) / 4, each step rounded to the grid's type, so every back end
 * and any number of GPUs give the same bits. */
#ifndef WARPQ_KERNELS_OPS_JACOBI_H
#define WARPQ_KERNELS_OPS_JACOBI_H

#include <math.h>
#include <string.h>

#include "kernels/solver.h"

#define JACOBI_DEPTH 8 /* The most iterations in a pass. */

struct jacobi_params {
    int64_t iterations;
    double tolerance;
};

enum jacobi_copy { JACOBI_INPUT, JACOBI_OUTPUT, JACOBI_SPARE };

/* The largest move of a cell in each iteration of a pass, as the bits of a double without its sign.
 * Those order as the numbers do, with NaN above all. */
struct jacobi_moves {
    unsigned long long bits[JACOBI_DEPTH];
};

struct jacobi_pass {
    enum dtype dtype;
    int width;
    int64_t height;
    int64_t first, count; /* The member's rows of the grid. */
    int64_t top, bottom;  /* Those to make, counted from its first. */
    int levels;           /* Iterations. With none, the pass is a copy. */
    const void *from;
    void *to;
    const void *above, *below;  /* `levels` rows of the members on each side. */
    struct jacobi_moves *moves; /* They are raised, unless this is NULL. */
};

/* Row `row`, counted from the member's first, or NULL if the grid has none such. */
BOTH_BACK_ENDS const void *jacobi_row(const struct jacobi_pass *pass, int64_t row,
                                      size_t cell_bytes)
{
    int64_t bytes = (int64_t)cell_bytes * pass->width;
    if (row >= 0 && row < pass->count)
        return (const char *)pass->from + row * bytes;
    if (pass->first + row < 0 || pass->first + row >= pass->height)
        return NULL;
    return row < 0 ? (const char *)pass->above + (pass->levels + row) * bytes
                   : (const char *)pass->below + (row - pass->count) * bytes;
}

struct jacobi_progress {
    int64_t done, limit; /* Iterations. */
    int64_t passes;
    int depth;
    enum jacobi_copy holder;
    bool converged;
    double tolerance, change;
};

BOTH_BACK_ENDS bool jacobi_is_over(const struct jacobi_progress *progress)
{
    return progress->done == progress->limit && progress->holder == JACOBI_OUTPUT;
}

BOTH_BACK_ENDS int jacobi_next_levels(const struct jacobi_progress *progress)
{
    int64_t left = progress->limit - progress->done;
    return left < progress->depth ? (int)left : progress->depth;
}

/* The first pass goes where the last will end in the output, unless the grid settles early. */
BOTH_BACK_ENDS enum jacobi_copy jacobi_next_holder(const struct jacobi_progress *progress)
{
    if (progress->holder != JACOBI_INPUT)
        return progress->holder == JACOBI_OUTPUT ? JACOBI_SPARE : JACOBI_OUTPUT;
    return progress->limit > 0 && (progress->limit - 1) / progress->depth % 2 ? JACOBI_SPARE
                                                                              : JACOBI_OUTPUT;
}

/* After a pass. One that went past the iteration in which the grid settled is made again, shorter.
 */
BOTH_BACK_ENDS void jacobi_advance(struct jacobi_progress *progress,
                                   const struct jacobi_moves *moves)
{
    int levels = jacobi_next_levels(progress);
    enum jacobi_copy holder = jacobi_next_holder(progress);
    progress->passes++;
    for (int level = 0; level < levels && progress->tolerance > 0 && !progress->converged;
         level++) {
        memcpy(&progress->change, &moves->bits[level], sizeof progress->change);
        progress->converged = progress->change <= progress->tolerance;
        if (progress->converged)
            progress->limit = progress->done + level + 1;
    }
    if (progress->done + levels > progress->limit)
        return;
    progress->done += levels;
    progress->holder = holder;
}

/* On the device. Three passes take turns with the lists, so one can be cleared while another is
 * read and the third is filled. */
struct jacobi_board {
    struct jacobi_progress progress;
    struct jacobi_moves moves[3];
    int late[3];
};

/* Passes over a whole grid for one slice of time, which leave their progress on the board. */
struct jacobi_loop {
    struct jacobi_pass pass; /* But for its copies, levels and moves. */
    void *copies[3];
    struct jacobi_progress progress;
    struct jacobi_board *board;
};

struct jacobi_scratch {
    struct jacobi_board *board;
    char *above, *below;
};

static inline struct jacobi_scratch jacobi_carve(struct carver *carver, uint64_t halo_row_bytes)
{
    struct jacobi_scratch scratch;
    scratch.board = (struct jacobi_board *)carve(carver, 1, sizeof *scratch.board);
    scratch.above = (char *)carve(carver, JACOBI_DEPTH, halo_row_bytes);
    scratch.below = (char *)carve(carver, JACOBI_DEPTH, halo_row_bytes);
    return scratch;
}

/* Without a `loop`, the host makes each pass. */
enum status jacobi_solve(struct solver *solver, solver_kernel *pass, solver_kernel *loop,
                         struct error *err);

#endif
