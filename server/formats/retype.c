#include "server/formats/retype.h"

#include <inttypes.h>
#include <stdlib.h>

#include "proto/base.h"
#include "proto/cast.h"
#include "proto/file.h"
#include "server/formats/tuned.h"
#include "server/formats/warnings.h"

#define PIECE_ELEMENTS TUNED(KIB(128), 5)

static void warn(json_t *warnings, struct cast_losses losses, enum dtype dtype)
{
    if (losses.out_of_range > 0)
        warning_add(warnings, "%" PRIu64 " value%s outside the range of %s, and became %s",
                    losses.out_of_range, losses.out_of_range > 1 ? "s lay" : " lay",
                    dtype_names[dtype],
                    dtype_kind(dtype) == KIND_FLOAT ? "infinite" : "its nearest end");
    if (losses.nans > 0)
        warning_add(warnings, "%" PRIu64 " value%s NaN, which %s cannot hold, and became %s",
                    losses.nans, losses.nans > 1 ? "s were" : " was", dtype_names[dtype],
                    dtype == DTYPE_BOOL ? "true" : "0");
}

enum status retype_elements(int from_fd, const struct npy_layout *from, int to_fd,
                            const struct npy_layout *to, json_t *warnings, struct error *err)
{
    size_t from_size = dtype_size(from->shape.dtype);
    size_t to_size = dtype_size(to->shape.dtype);
    char *old = alloc_zeroed(PIECE_ELEMENTS, from_size + to_size);
    char *new = old + from_size *PIECE_ELEMENTS;
    struct cast_losses losses = {0};
    enum status status = WQ_OK;
    uint64_t total = shape_elements(&from->shape);
    for (uint64_t first = 0; status == WQ_OK && first < total; first += PIECE_ELEMENTS) {
        uint64_t count = min_u64(PIECE_ELEMENTS, total - first);
        status = file_read_at(from_fd, old, count * from_size,
                              from->data_offset + first * from_size, err);
        if (status != WQ_OK)
            break;
        cast_elements(from->shape.dtype, old, to->shape.dtype, new, count, &losses);
        status =
            file_stream_at(to_fd, new, count * to_size, to->data_offset + first * to_size, err);
    }
    free(old);
    warn(warnings, losses, to->shape.dtype);
    return status;
}
