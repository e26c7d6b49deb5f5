/* Fortran order is C order with the axes reversed. We move one box of the array at a time, shaped
 * so that it lies in long runs in both files. An array in C order is the case of one axis. */
#include "server/formats/reorder.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/file.h"

/* The axis that varies fastest in the file comes first. */
struct box {
    int axes;
    struct axis {
        uint64_t size, origin, extent;
    } axis[SHAPE_MAX_DIMS];
};

static uint64_t box_volume(const struct box *box)
{
    uint64_t volume = 1;
    for (int i = 0; i < box->axes; i++)
        volume *= box->axis[i].extent;
    return volume;
}

static struct box box_reversed(const struct box *box)
{
    struct box reversed = {.axes = box->axes};
    for (int i = 0; i < box->axes; i++)
        reversed.axis[i] = box->axis[box->axes - 1 - i];
    return reversed;
}

/* The box's elements lie in runs of this length, which span the axes up to `*last`. */
static uint64_t box_run(const struct box *box, int *last)
{
    uint64_t run = box->axis[0].extent;
    for (*last = 0; *last + 1 < box->axes && box->axis[*last].extent == box->axis[*last].size;)
        run *= box->axis[++*last].extent;
    return run;
}

static struct box choose_box(const struct npy_layout *layout, uint64_t box_elements)
{
    const struct shape *shape = &layout->shape;
    struct box box = {0};
    for (int i = 0; layout->fortran_order && i < shape->ndim; i++)
        if (shape->dims[i] > 1)
            box.axis[box.axes++] = (struct axis){.size = shape->dims[i], .extent = 1};
    if (box.axes == 0)
        box.axis[box.axes++] = (struct axis){.size = shape_elements(shape), .extent = 1};

    while (2 * box_volume(&box) <= box_elements && box_volume(&box) < shape_elements(shape)) {
        struct box reversed = box_reversed(&box);
        int read_axis = 0;
        int write_axis = 0;
        bool reads_are_shorter = box_run(&box, &read_axis) <= box_run(&reversed, &write_axis);
        struct axis *axis = &box.axis[reads_are_shorter ? read_axis : box.axes - 1 - write_axis];
        axis->extent = min_u64(2 * axis->extent, axis->size);
    }
    return box;
}

/* Where the box's element `index` lies in the file, in elements. */
static uint64_t box_locate(const struct box *box, uint64_t index)
{
    uint64_t place = 0;
    uint64_t stride = 1;
    for (int i = 0; i < box->axes; i++) {
        place += (box->axis[i].origin + index % box->axis[i].extent) * stride;
        index /= box->axis[i].extent;
        stride *= box->axis[i].size;
    }
    return place;
}

struct side {
    int fd;
    uint64_t offset;
    bool writes;
    char *buffer;
};

static enum status transfer(const struct box *box, const struct side *side, size_t size,
                            struct error *err)
{
    int last = 0;
    uint64_t run = box_run(box, &last);
    for (uint64_t index = 0, volume = box_volume(box); index < volume; index += run) {
        char *bytes = side->buffer + index * size;
        uint64_t offset = side->offset + box_locate(box, index) * size;
        TRY(side->writes ? file_write_at(side->fd, bytes, run * size, offset, err)
                         : file_read_at(side->fd, bytes, run * size, offset, err));
    }
    return WQ_OK;
}

/* With a constant `size` this compiles to plain loads and stores. */
static inline void gather_row(char *to, const char *from, uint64_t count, uint64_t stride,
                              size_t size, bool swap)
{
    for (uint64_t i = 0; i < count; i++) {
        uint64_t element = 0;
        memcpy(&element, from + i * stride * size, size);
        if (swap)
            element = __builtin_bswap64(element) >> (64 - 8 * size);
        memcpy(to + i * size, &element, size);
    }
}

static void permute(const struct box *box, const char *from, char *to, size_t size, bool swap)
{
    uint64_t row = box->axis[box->axes - 1].extent;
    uint64_t rows = box_volume(box) / row;
    for (uint64_t r = 0; r < rows; r++, to += row * size) {
        uint64_t start = 0; /* Row r's digits, in reverse. */
        uint64_t rest = r;
        for (int i = box->axes - 2; i >= 0; i--) {
            start = start * box->axis[i].extent + rest % box->axis[i].extent;
            rest /= box->axis[i].extent;
        }
        if (size == 8)
            gather_row(to, from + start * 8, row, rows, 8, swap);
        else if (size == 4)
            gather_row(to, from + start * 4, row, rows, 4, swap);
        else if (size == 2)
            gather_row(to, from + start * 2, row, rows, 2, swap);
        else
            gather_row(to, from + start, row, rows, 1, false);
    }
}

/* Steps to the next box, in the order of the file being written. False after the last. */
static bool box_advance(struct box *box, const struct box *full)
{
    for (int i = box->axes - 1; i >= 0; i--) {
        struct axis *axis = &box->axis[i];
        axis->origin = (axis->origin + axis->extent) % axis->size;
        axis->extent = min_u64(full->axis[i].extent, axis->size - axis->origin);
        if (axis->origin > 0)
            return true;
    }
    return false;
}

static enum status move_boxes(const struct box *full, const struct side *from,
                              const struct side *to, const struct npy_layout *layout,
                              struct error *err)
{
    size_t size = dtype_size(layout->shape.dtype);
    struct box box = *full;
    do {
        TRY(transfer(&box, from, size, err));
        permute(&box, from->buffer, to->buffer, size, layout->big_endian);
        struct box reversed = box_reversed(&box);
        TRY(transfer(&reversed, to, size, err));
    } while (box_advance(&box, full));
    return WQ_OK;
}

enum status reorder_elements(int from_fd, const struct npy_layout *layout, int to_fd,
                             uint64_t to_offset, uint64_t box_elements, struct error *err)
{
    struct box full = choose_box(layout, box_elements);
    size_t size = dtype_size(layout->shape.dtype);
    struct side from = {from_fd, layout->data_offset, false, alloc_zeroed(box_volume(&full), size)};
    struct side to = {to_fd, to_offset, true, alloc_zeroed(box_volume(&full), size)};
    enum status status = move_boxes(&full, &from, &to, layout, err);
    free(from.buffer);
    free(to.buffer);
    return status;
}
