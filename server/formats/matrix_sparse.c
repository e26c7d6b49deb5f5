#include "server/formats/matrix_sparse.h"

#include <inttypes.h>

#include "server/formats/edge_rows.h"
#include "server/formats/graph_store.h"

/* A vertex that no entry names costs the file nothing, and the daemon 32 bytes of memory and disk.
 */
enum { MAX_BARE_VERTICES = 1 << 25 };

static enum status check_size(const struct reading *reading, const struct edges *edges,
                              uint64_t entries, struct error *err)
{
    TRY(edges_check(edges, entries, err));
    if (edges->vertices > 2 * entries + MAX_BARE_VERTICES)
        return FAIL(err, WQ_TOO_LARGE,
                    "the matrix has %" PRIu64 " rows and %" PRIu64
                    " entries, and at most %d vertices may be without an edge; list the edges "
                    "alone, and upload them with as=graph",
                    edges->vertices, entries, MAX_BARE_VERTICES);
    return graph_store_check(reading,
                             (struct graph_facts){.vertices = edges->vertices,
                                                  .edges = entries,
                                                  .weighted = edges->weighted},
                             err);
}

static enum status read_entries(struct edges *edges, struct lines *lines,
                                const struct sparse_header *header, struct error *err)
{
    const struct edge_form form = {.delimiter = BLANKS,
                                   .width = 2U + header->has_values,
                                   .width_line = header->banner_line,
                                   .picks = {0, 1, 2},
                                   .most_edges = header->entries};
    TRY(edge_rows_read(edges, lines, &form, &(struct edge_doubts){.mark.known = '.'}, err));
    if (edges->count < header->entries)
        return FAIL(err, WQ_INVALID,
                    "the file is cut off: its header promises %" PRIu64
                    " entries, and it has %" PRIu64,
                    header->entries, edges->count);
    return WQ_OK;
}

enum status matrix_sparse_read(struct reading *reading, struct lines *lines,
                               const struct sparse_header *header, struct error *err)
{
    if (header->rows != header->columns || header->rows == 0)
        return FAIL(err, WQ_INVALID,
                    "a sparse matrix is read as a graph, so it must be square and not empty, and "
                    "line %" PRIu64 " gives %" PRIu64 " x %" PRIu64,
                    lines->number, header->rows, header->columns);
    struct edges edges = {
        .vertices = header->rows, .weighted = header->has_values, .way_back = header->way_back};
    if (edges.way_back == BACK_NONE && import_is_undirected(reading->options))
        edges.way_back = BACK_SAME;
    TRY(check_size(reading, &edges, header->entries, err));
    enum status status = read_entries(&edges, lines, header, err);
    if (status == WQ_OK)
        status = graph_store(&edges, reading, err);
    edges_release(&edges);
    return status;
}
