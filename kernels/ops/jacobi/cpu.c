/* A thread takes a tile with its halo through all of a pass's iterations. */
#include "kernels/device/cpu/parallel.h"
#include "kernels/ops/jacobi/jacobi.h"
#include "proto/base.h"

enum { TILE_ROWS = 48, TILE_COLUMNS = 128, HALO = JACOBI_DEPTH };

/* Some cells with their halo, twice, to iterate from one copy into the other. */
struct tile {
    int64_t top, left;
    int rows, columns;
    double cells[2][TILE_ROWS + 2 * HALO][TILE_COLUMNS + 2 * HALO];
};

/* Of the tile's cells along one axis: those within `reach` of its own, and not within `rim` of the
 * grid's ends. */
struct span {
    int first, end;
};

static struct span span_of(int64_t start, int count, int64_t extent, int reach, int rim)
{
    int64_t first = rim - start > -reach ? rim - start : -reach;
    int64_t end = extent - rim - start < count + reach ? extent - rim - start : count + reach;
    return (struct span){HALO + (int)first, HALO + (int)end};
}

static void load(struct tile *tile, const struct jacobi_pass *pass)
{
    struct span rows = span_of(pass->first + tile->top, tile->rows, pass->height, pass->levels, 0);
    struct span columns = span_of(tile->left, tile->columns, pass->width, pass->levels, 0);
    for (int r = rows.first; r < rows.end; r++) {
        const void *row = jacobi_row(pass, tile->top + r - HALO, dtype_size(pass->dtype));
        for (int c = columns.first; c < columns.end; c++)
            tile->cells[0][r][c] = tile->cells[1][r][c] =
                pass->dtype == DTYPE_FLOAT32 ? ((const float *)row)[tile->left + c - HALO]
                                             : ((const double *)row)[tile->left + c - HALO];
    }
}

static double mean_of(bool single, double up, double down, double left, double right)
{
    if (single)
        return (((float)up + (float)down) + ((float)left + (float)right)) * 0.25F;
    return ((up + down) + (left + right)) * 0.25;
}

static void iterate(struct tile *tile, const struct jacobi_pass *pass, int level)
{
    int reach = pass->levels - 1 - level;
    struct span rows = span_of(pass->first + tile->top, tile->rows, pass->height, reach, 1);
    struct span columns = span_of(tile->left, tile->columns, pass->width, reach, 1);
    double(*old)[TILE_COLUMNS + 2 * HALO] = tile->cells[level % 2];
    for (int r = rows.first; r < rows.end; r++)
        for (int c = columns.first; c < columns.end; c++)
            tile->cells[1 - level % 2][r][c] = mean_of(pass->dtype == DTYPE_FLOAT32, old[r - 1][c],
                                                       old[r + 1][c], old[r][c - 1], old[r][c + 1]);
}

static uint64_t largest_move(const struct tile *tile, const struct jacobi_pass *pass)
{
    struct span rows = span_of(pass->first + tile->top, tile->rows, pass->height, 0, 1);
    struct span columns = span_of(tile->left, tile->columns, pass->width, 0, 1);
    uint64_t most = 0;
    for (int r = rows.first; r < rows.end; r++) {
        for (int c = columns.first; c < columns.end; c++) {
            double move = fabs(tile->cells[0][r][c] - tile->cells[1][r][c]);
            move = pass->dtype == DTYPE_FLOAT32 ? (float)move : move;
            uint64_t bits = 0;
            memcpy(&bits, &move, sizeof bits);
            most = max_u64(most, bits);
        }
    }
    return most;
}

static void store(const struct tile *tile, const struct jacobi_pass *pass)
{
    for (int r = 0; r < tile->rows; r++) {
        const double *cells = &tile->cells[pass->levels % 2][HALO + r][HALO];
        int64_t start = (tile->top + r) * pass->width + tile->left;
        for (int c = 0; c < tile->columns; c++) {
            if (pass->dtype == DTYPE_FLOAT32)
                ((float *)pass->to)[start + c] = (float)cells[c];
            else
                ((double *)pass->to)[start + c] = cells[c];
        }
    }
}

static enum status make_pass(const struct op_call *call, struct error *err)
{
    (void)err;
    const struct jacobi_pass *pass = call->params;
    struct jacobi_moves moves = pass->moves ? *pass->moves : (struct jacobi_moves){0};
    unsigned long long *most = moves.bits;
    bool is_large = (pass->bottom - pass->top) * pass->width >= PARALLEL_MIN_ELEMENTS;
#pragma omp parallel for collapse(2) reduction(max : most[:JACOBI_DEPTH]) if (is_large)
    for (int64_t top = pass->top; top < pass->bottom; top += TILE_ROWS) {
        for (int64_t left = 0; left < pass->width; left += TILE_COLUMNS) {
            struct tile tile;
            tile.top = top;
            tile.left = left;
            tile.rows = (int)min_u64(TILE_ROWS, (uint64_t)(pass->bottom - top));
            tile.columns = (int)min_u64(TILE_COLUMNS, (uint64_t)(pass->width - left));
            load(&tile, pass);
            for (int level = 0; level < pass->levels; level++) {
                iterate(&tile, pass, level);
                most[level] = max_u64(most[level], pass->moves ? largest_move(&tile, pass) : 0);
            }
            store(&tile, pass);
        }
    }
    if (pass->moves)
        *pass->moves = moves;
    return WQ_OK;
}

static enum status run(const struct op_call *call, struct error *err)
{
    return jacobi_solve(call->solver, make_pass, NULL, err);
}

const struct op_kernels jacobi_cpu = {.run = run};
