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

enum status import_examine(int fd, uint64_t size, struct npy_layout *layout, uint64_t *header_hash,
                           struct error *err)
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
    const struct shape *shape = &layout->shape;
    uint64_t end = layout->data_offset + shape_bytes(shape);
    if (size < end)
        return FAIL(err, WQ_INVALID,
                    "the .npy file is cut off: %s of shape %s takes %" PRIu64
                    " bytes, and the file has %" PRIu64,
                    dtype_names[shape->dtype], shape_format(shape).text, end, size);
    return WQ_OK;
}

bool import_is_in_order(const struct npy_layout *layout)
{
    return shape_elements(&layout->shape) == 0 || (!layout->big_endian && !layout->fortran_order);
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

enum status import_convert(int fd, const struct npy_layout *layout, const char *spare_path,
                           struct import *import, struct error *err)
{
    uint64_t offset = npy_header_for(&layout->shape).size;
    int spare = open(spare_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (spare < 0)
        return FAIL_ERRNO(err, "create a file for the converted array");
    import->converted = true;
    enum status status = reorder_elements(fd, layout, spare, offset, BOX_ELEMENTS, err);
    if (status == WQ_OK)
        status = finish(spare, offset, import, err);
    close(spare);
    return status;
}

enum status import_file(int fd, uint64_t size, const struct import_options *options,
                        const char *spare_path, struct import *import, struct error *err)
{
    (void)options;
    struct npy_layout layout;
    uint64_t header_hash = 0;
    *import = (struct import){.warnings = json_array()};
    TRY(import_examine(fd, size, &layout, &header_hash, err));
    import->shape = layout.shape;
    uint64_t end = layout.data_offset + shape_bytes(&layout.shape);
    if (size > end)
        json_array_append_new(import->warnings,
                              json_sprintf("%" PRIu64 " bytes follow the array, and were left out; "
                                           "if the file holds several arrays, this is the first",
                                           size - end));
    bool header_fits = layout.data_offset == npy_header_for(&layout.shape).size;
    if (import_is_in_order(&layout) && (header_fits || shape_is_small(&layout.shape)))
        return finish(fd, layout.data_offset, import, err);
    return import_convert(fd, &layout, spare_path, import, err);
}
