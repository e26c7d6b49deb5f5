/* Reads the entries of a sparse Matrix Market file as a graph's edges. */
#ifndef WARPQ_SERVER_FORMATS_MATRIX_SPARSE_H
#define WARPQ_SERVER_FORMATS_MATRIX_SPARSE_H

#include "server/formats/edges.h"
#include "server/formats/reader.h"
#include "server/formats/text_lines.h"

struct sparse_header {
    uint64_t banner_line;
    uint64_t rows, columns, entries;
    bool has_values;
    enum way_back way_back;
};

/* `lines` is at the matrix's size. */
enum status matrix_sparse_read(struct reading *reading, struct lines *lines,
                               const struct sparse_header *header, struct error *err);

#endif
