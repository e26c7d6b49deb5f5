/* An array's rows stand for a text's lines, and are counted from 1 as those are. */
#include <inttypes.h>
#include <stdlib.h>

#include "proto/base.h"
#include "proto/element.h"
#include "proto/file.h"
#include "server/formats/edge_list.h"
#include "server/formats/graph_store.h"
#include "server/formats/tuned.h"

#define PIECE_ROWS TUNED(1 << 14, 3)

/* False unless it is a whole number that int64 or the array's own type holds. */
static bool read_end(enum dtype_kind kind, union scalar value, struct edge_notes *notes,
                     uint64_t *bits)
{
    if (kind == KIND_FLOAT) {
        if (!(fabs(value.real) < 0x1p63) || value.real != trunc(value.real))
            return false;
        value.sint = (int64_t)value.real;
    }
    bool negative = (kind == KIND_FLOAT || kind == KIND_SIGNED) && value.sint < 0;
    *bits = edge_note_number(notes, negative ? -value.uint : value.uint, negative);
    return true;
}

static enum status take_rows(struct edges *edges, const struct shape *shape, const char *piece,
                             uint64_t rows, struct error *err)
{
    enum dtype_kind kind = dtype_kind(shape->dtype);
    for (uint64_t at = 0; at < rows * shape->dims[1]; at += shape->dims[1], edges->count++) {
        struct edge edge = {0};
        for (uint64_t i = 0; i < 2; i++)
            if (!read_end(kind, element_load(shape->dtype, piece, at + i), &edges->notes,
                          &edge.ends[i]))
                return FAIL(err, WQ_INVALID,
                            "row %" PRIu64 " has %.17g for a vertex, which is no whole number of "
                            "64 bits",
                            edges->count + 1, element_load_real(shape->dtype, piece, at + i));
        if (edges->weighted)
            edge.weight = element_load_real(shape->dtype, piece, at + 2);
        edges_put(edges, edges->count, edge, edges->count + 1, &edges->notes);
    }
    return WQ_OK;
}

static enum status read_rows(struct edges *edges, int fd, const struct npy_layout *layout,
                             char *piece, struct error *err)
{
    const struct shape *shape = &layout->shape;
    uint64_t row_bytes = shape->dims[1] * dtype_size(shape->dtype);
    TRY(edges_check(edges, shape->dims[0], err));
    TRY(edges_reserve(edges, shape->dims[0], err));
    while (edges->count < shape->dims[0]) {
        uint64_t rows = min_u64(shape->dims[0] - edges->count, PIECE_ROWS);
        TRY(file_read_at(fd, piece, rows * row_bytes,
                         layout->data_offset + edges->count * row_bytes, err));
        TRY(take_rows(edges, shape, piece, rows, err));
    }
    return WQ_OK;
}

enum status edge_array_read(struct reading *reading, int fd, const struct npy_layout *layout,
                            struct error *err)
{
    const struct shape *shape = &layout->shape;
    if (shape->ndim != 2 || shape->dims[0] == 0 || shape->dims[1] < 2 || shape->dims[1] > 3 ||
        shape->dtype == DTYPE_BOOL)
        return FAIL(err, WQ_INVALID,
                    "a graph is an array with a row of 2 or 3 numbers for each edge (source, "
                    "target, weight), and this is %s of shape %s",
                    dtype_names[shape->dtype], shape_format(shape).text);
    struct edges edges = {.weighted = shape->dims[1] == 3,
                          .way_back =
                              import_is_undirected(reading->options) ? BACK_SAME : BACK_NONE};
    TRY(graph_store_check(
        reading, (struct graph_facts){.edges = shape->dims[0], .weighted = edges.weighted}, err));
    char *piece = alloc_zeroed(PIECE_ROWS, 3 * sizeof(double));
    enum status status = read_rows(&edges, fd, layout, piece, err);
    if (status == WQ_OK)
        status = graph_store(&edges, reading, err);
    free(piece);
    edges_release(&edges);
    return status;
}
