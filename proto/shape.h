/* An array's type and extents, and how its rows are shared among the members of a gang. */
#ifndef WARPQ_PROTO_SHAPE_H
#define WARPQ_PROTO_SHAPE_H

#include "proto/dtype.h"
#include "proto/error.h"

#define SHAPE_MAX_DIMS 32

/* No size derived from a shape that passed `shape_check` overflows. */
#define SHAPE_MAX_ELEMENTS ((uint64_t)1 << 46)

/* Arrays up to this size live in the database and ride in messages; they cost no file. It is part
 * of the stored format. */
#define SMALL_ARRAY_BYTES 65536

struct shape {
    enum dtype dtype;
    int ndim;
    uint64_t dims[SHAPE_MAX_DIMS];
};

/* A run of rows, elements or bytes. */
struct range {
    uint64_t first;
    uint64_t count;
};

static inline uint64_t range_end(struct range range)
{
    return range.first + range.count;
}

/* It may be empty. */
struct range range_overlap(struct range a, struct range b);

enum status shape_check(const struct shape *shape, struct error *err);

uint64_t shape_elements(const struct shape *shape);
uint64_t shape_bytes(const struct shape *shape);
bool shape_is_small(const struct shape *shape);
bool shape_same_dims(const struct shape *a, const struct shape *b);

/* Rows run along the first axis. A scalar is one row. */
uint64_t shape_rows(const struct shape *shape);
uint64_t shape_row_elements(const struct shape *shape);

/* The rows that one member owns. Shares differ by at most one row, and may be empty. */
struct range shape_share_rows(const struct shape *shape, int member, int members);
struct range shape_share_bytes(const struct shape *shape, int member, int members);

/* "[2, 3]": a JSON list, and what messages quote. The result lasts for the calling expression. */
struct shape_text {
    char text[SHAPE_MAX_DIMS * 22 + 3];
};

struct shape_text shape_format(const struct shape *shape);

#endif
