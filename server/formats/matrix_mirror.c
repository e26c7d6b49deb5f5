#include "server/formats/matrix_mirror.h"

#include <stdlib.h>

#include "proto/base.h"
#include "proto/element.h"
#include "server/formats/tuned.h"

#define TILE TUNED(512, 3) /* A tile's row of doubles is then a page. */

static enum status negate(enum dtype dtype, union scalar *value, struct error *err)
{
    if (dtype == DTYPE_FLOAT64)
        value->real = 0 - value->real;
    else if (value->uint != 0 && (dtype_min(dtype) == 0 || value->sint == dtype_min(dtype)))
        return FAIL(err, WQ_INVALID,
                    "the matrix is skew-symmetric, and %s cannot hold the opposite of each value",
                    dtype_names[dtype]);
    else
        value->sint = -value->sint;
    return WQ_OK;
}

struct tile {
    struct range rows, columns;
    char *elements; /* TILE to a row. */
};

static enum status transfer(struct sink *sink, const struct tile *tile, bool writes,
                            struct error *err)
{
    size_t size = dtype_size(sink->shape.dtype);
    for (uint64_t i = 0; i < tile->rows.count; i++) {
        char *row = tile->elements + i * TILE * size;
        uint64_t offset =
            ((tile->rows.first + i) * sink->shape.dims[1] + tile->columns.first) * size;
        TRY(writes ? sink_write(sink, row, tile->columns.count * size, offset, err)
                   : sink_read(sink, row, tile->columns.count * size, offset, err));
    }
    return WQ_OK;
}

static enum status mirror_tile(struct sink *sink, const struct tile *upper, bool skew, char *spare,
                               struct error *err)
{
    enum dtype dtype = sink->shape.dtype;
    bool diagonal = upper->rows.first == upper->columns.first;
    struct tile lower = {upper->columns, upper->rows, diagonal ? upper->elements : spare};
    TRY(transfer(sink, upper, false, err));
    for (uint64_t i = 0; i < upper->rows.count; i++)
        for (uint64_t j = diagonal ? i + 1 : 0; j < upper->columns.count; j++) {
            union scalar value = element_load(dtype, upper->elements, i * TILE + j);
            element_store(dtype, lower.elements, j * TILE + i, value);
            if (skew)
                TRY(negate(dtype, &value, err));
            element_store(dtype, upper->elements, i * TILE + j, value);
        }
    if (skew && !diagonal)
        TRY(transfer(sink, upper, true, err));
    return transfer(sink, &lower, true, err);
}

enum status matrix_mirror(struct sink *sink, bool skew, struct error *err)
{
    uint64_t n = sink->shape.dims[0];
    size_t tile_bytes = sizeof(double) * TILE * TILE;
    char *buffer = alloc_zeroed(2, tile_bytes);
    enum status status = WQ_OK;
    for (uint64_t i = 0; i < n; i += TILE)
        for (uint64_t j = i; j < n && status == WQ_OK; j += TILE) {
            struct tile tile = {{i, min_u64(TILE, n - i)}, {j, min_u64(TILE, n - j)}, buffer};
            status = mirror_tile(sink, &tile, skew, buffer + tile_bytes, err);
        }
    free(buffer);
    return status;
}
