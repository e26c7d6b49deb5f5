#include "server/formats/import.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/file.h"
#include "proto/npy.h"
#include "server/formats/reorder.h"

/* A square box then has runs of a thousand elements, and the two buffers take at most 16 MiB. */
#define BOX_ELEMENTS MIB(1)

static enum status read_layout(int fd, uint64_t size, struct npy_layout *layout, struct error *err)
{
    size_t length = min_u64(size, NPY_MAX_HEADER_BYTES);
    char *start = alloc_zeroed(1, length);
    enum status status = file_read_at(fd, start, length, 0, err);
    if (status == WQ_OK)
        status = npy_parse(start, length, layout, err);
    free(start);
    return status;
}

static enum status check_length(const struct npy_layout *layout, uint64_t size, json_t *warnings,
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
        json_array_append_new(warnings,
                              json_sprintf("%" PRIu64 " bytes follow the array, and were left out; "
                                           "if the file holds several arrays, this is the first",
                                           size - end));
    return WQ_OK;
}

/* `fd` holds the elements at `offset`, as they should be. */
static enum status finish(int fd, uint64_t offset, struct import *import, struct error *err)
{
    uint64_t bytes = shape_bytes(&import->shape);
    if (shape_is_small(&import->shape)) {
        import->bytes = alloc_zeroed(1, bytes);
        return file_read_at(fd, import->bytes, bytes, offset, err);
    }
    struct npy_header header = npy_header_for(&import->shape);
    TRY(file_write_at(fd, header.bytes, header.size, 0, err));
    if (ftruncate(fd, (off_t)(header.size + bytes)) != 0)
        return FAIL_ERRNO(err, "trim a file");
    return file_sync(fd, err);
}

enum status import_file(int fd, uint64_t size, const char *spare_path, struct import *import,
                        struct error *err)
{
    struct npy_layout layout;
    *import = (struct import){.warnings = json_array()};
    TRY(read_layout(fd, size, &layout, err));
    TRY(check_length(&layout, size, import->warnings, err));
    import->shape = layout.shape;

    uint64_t offset = npy_header_for(&layout.shape).size;
    bool in_order =
        shape_elements(&layout.shape) == 0 || (!layout.big_endian && !layout.fortran_order);
    if (in_order && (layout.data_offset == offset || shape_is_small(&layout.shape)))
        return finish(fd, layout.data_offset, import, err);

    int spare = open(spare_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (spare < 0)
        return FAIL_ERRNO(err, "create a file for the converted array");
    import->converted = true;
    enum status status = reorder_elements(fd, &layout, spare, offset, BOX_ELEMENTS, err);
    if (status == WQ_OK)
        status = finish(spare, offset, import, err);
    close(spare);
    return status;
}
