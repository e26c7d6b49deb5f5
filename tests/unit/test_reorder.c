/* Fortran order into C order, against an index worked out element by element. */
#include "tests/unit/unit.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "proto/file.h"
#include "server/formats/reorder.h"

enum { MAX_DIMS = 5, MAX_EXTENT = 6, MAX_ELEMENTS = 7776 };

/* Where C order's element `index` lies in Fortran order. */
static uint32_t fortran_place(const struct shape *shape, uint64_t index)
{
    uint64_t place = 0;
    for (int i = shape->ndim - 1; i >= 0; i--) {
        place = place * shape->dims[i] + index % shape->dims[i];
        index /= shape->dims[i];
    }
    return (uint32_t)place;
}

TEST(any_shape_is_reordered_through_a_box_of_any_size)
{
    static uint32_t elements[MAX_ELEMENTS];
    struct error err;
    for (int round = 0; round < 300; round++) {
        struct npy_layout layout = {
            .shape = {.dtype = DTYPE_UINT32, .ndim = (int)random_below(MAX_DIMS + 1)},
            .fortran_order = true,
            .big_endian = true,
            .data_offset = 3};
        for (int i = 0; i < layout.shape.ndim; i++)
            layout.shape.dims[i] = 1 + random_below(MAX_EXTENT);
        uint64_t count = shape_elements(&layout.shape);
        for (uint32_t i = 0; i < count; i++)
            elements[i] = __builtin_bswap32(i);

        int from = memfd_create("from", MFD_CLOEXEC);
        int to = memfd_create("to", MFD_CLOEXEC);
        assert_ok(file_write_at(from, elements, 4 * count, layout.data_offset, &err), &err);
        assert_ok(reorder_elements(from, &layout, to, 7, 1 + random_below(200), &err), &err);
        assert_ok(file_read_at(to, elements, 4 * count, 7, &err), &err);
        for (uint64_t i = 0; i < count; i++)
            assert_int_equal(elements[i], fortran_place(&layout.shape, i));
        close(from);
        close(to);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_shape_is_reordered_through_a_box_of_any_size)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
