/* Where a reader puts the array that it decodes: a file that becomes the stored one. It blocks. */
#ifndef WARPQ_SERVER_FORMATS_SINK_H
#define WARPQ_SERVER_FORMATS_SINK_H

#include "proto/shape.h"

/* The header of every array with up to three dimensions has this size. So the elements can be
 * written before the shape is known. */
#define SINK_HEADER_BYTES 128

/* The most that a file may decode to, unless the caller says otherwise. */
#define SINK_MAX_BYTES ((uint64_t)64 << 30)

struct sink {
    int fd;
    uint64_t max_bytes;
    bool max_is_quota;
    struct shape shape;             /* The reader sets it before it returns. */
    bool big_endian, fortran_order; /* Writing so costs a further pass. */
};

/* Refuses a shape that is over the limit. Call it on what a header promises, before allocating. */
enum status sink_check(const struct sink *sink, const struct shape *shape, struct error *err);

/* `offset` counts bytes from the first element. */
enum status sink_write(struct sink *sink, const void *bytes, size_t size, uint64_t offset,
                       struct error *err);
enum status sink_read(const struct sink *sink, void *bytes, size_t size, uint64_t offset,
                      struct error *err);

#endif
