#include "server/formats/npy_read.h"

#include <inttypes.h>
#include <stdlib.h>

#include "proto/base.h"
#include "proto/file.h"
#include "server/formats/warnings.h"

#define PIECE_BYTES MIB(1)

static enum status check_size(const struct npy_layout *layout, uint64_t size, json_t *warnings,
                              struct error *err)
{
    const struct shape *shape = &layout->shape;
    uint64_t end = layout->data_offset + shape_bytes(shape);
    if (size < end)
        return FAIL(err, WQ_INVALID,
                    "the .npy file is cut off: %s of shape %s takes %" PRIu64
                    " bytes, and the file has %" PRIu64,
                    dtype_names[shape->dtype], shape_format(shape).text, end, size);
    if (size > end)
        warning_add(warnings,
                    "%" PRIu64 " bytes follow the array, and were left out; "
                    "if the file holds several arrays, this is the first",
                    size - end);
    return WQ_OK;
}

enum status npy_examine(int fd, uint64_t size, struct npy_layout *layout, uint64_t *header_hash,
                        json_t *warnings, struct error *err)
{
    size_t length = min_u64(size, NPY_MAX_HEADER_BYTES);
    char *start = alloc_zeroed(1, length);
    enum status status = file_read_at(fd, start, length, 0, err);
    if (status == WQ_OK)
        status = npy_parse(start, length, layout, err);
    if (status == WQ_OK)
        *header_hash = hash_bytes(start, min_u64(layout->data_offset, length));
    free(start);
    TRY(status);
    return check_size(layout, size, warnings, err);
}

static enum status unpack(struct reading *reading, char *piece, struct error *err)
{
    struct sink *sink = &reading->sink;
    struct npy_layout layout;
    size_t got = 0;
    TRY(source_read(&reading->source, piece, NPY_MAX_HEADER_BYTES, &got, err));
    TRY(npy_parse(piece, got, &layout, err));
    TRY(sink_check(sink, &layout.shape, err));
    sink->shape = layout.shape;
    sink->big_endian = layout.big_endian;
    sink->fortran_order = layout.fortran_order;

    uint64_t at = 0; /* Where the piece lies in the file. */
    while (got > 0) {
        uint64_t first = max_u64(at, layout.data_offset);
        uint64_t end = min_u64(at + got, layout.data_offset + shape_bytes(&layout.shape));
        if (first < end)
            TRY(sink_write(sink, piece + (first - at), end - first, first - layout.data_offset,
                           err));
        at += got;
        TRY(source_read(&reading->source, piece, PIECE_BYTES, &got, err));
    }
    return check_size(&layout, at, reading->warnings, err);
}

enum status npy_read(struct reading *reading, struct error *err)
{
    char *piece = alloc_zeroed(1, PIECE_BYTES);
    enum status status = unpack(reading, piece, err);
    free(piece);
    return status;
}
