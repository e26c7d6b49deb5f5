#include "kernels/ops/sort/sort.h"

#include <math.h>

#include "kernels/ops.h"
#include "proto/base.h"

extern const struct op sort_op;

static const struct param params[] = {
    {.name = "descending",
     .type = PARAM_BOOL,
     .fallback = "false",
     .offset = offsetof(struct sort_params, descending),
     .help = "Puts the largest first. NaN stays last."},
    {0},
};

static struct sort_order order_of(enum dtype dtype, bool descending)
{
    static const uint64_t infinities[DTYPE_COUNT] = {[DTYPE_FLOAT16] = 0x7c00,
                                                     [DTYPE_BFLOAT16] = 0x7f80,
                                                     [DTYPE_FLOAT32] = 0x7f800000,
                                                     [DTYPE_FLOAT64] = 0x7ff0000000000000};
    size_t size = dtype_size(dtype);
    uint64_t sign = (uint64_t)1 << (8 * size - 1);
    uint64_t all = 2 * sign - 1;
    bool has_sign = dtype_kind(dtype) == KIND_FLOAT || dtype_kind(dtype) == KIND_SIGNED;
    return (struct sort_order){size, has_sign ? sign : 0, infinities[dtype], descending ? all : 0};
}

static enum status lay_out(void *parsed, const struct shape *inputs, struct op_layout *layout,
                           struct error *err)
{
    struct sort_params *sort = parsed;
    TRY(op_check_vector(&sort_op, inputs, err));
    uint64_t count = sort->count = shape_share_rows(&inputs[0], 0, layout->members).count;
    sort->order = order_of(inputs[0].dtype, sort->descending);

    /* CUB keeps 1 KiB for each tile of 2,048 keys or more, among up to 2^28 at a time, and up to
     * 16 KiB of counts for each such portion. Before Hopper it sorts short keys another way, with
     * counts for every block that the card could hold, unless they fit in one tile. */
    sort->scratch_bytes =
        count * sort->order.size + min_u64(count, (uint64_t)1 << 28) + count / 4096 + KIB(64);
    if (dtype_size(inputs[0].dtype) < 4 && count > 2048)
        sort->scratch_bytes += MIB(8);
    layout->outputs[0] = inputs[0];
    layout->solves = layout->members > 1;
    layout->one_round = true;
    layout->most_iterations = 8; /* Its passes over the elements. */
    layout->split = layout->solves ? SPLIT_ELEMENTS : SPLIT_NONE;
    struct carver carver = {0};
    sort_carve(&carver, sort, layout->members);
    layout->scratch_bytes = carver.bytes;
    layout->flops_per_unit = NAN;
    return WQ_OK;
}

const struct op sort_op = {
    .name = "sort",
    .summary = "A vector in order, with every NaN last.",
    .example = "{\"op\": \"sort\", \"inputs\": {\"x\": [3, \"NaN\", -1, 2]}}",
    .inputs = {"x"},
    .params = params,
    .params_size = sizeof(struct sort_params),
    .lay_out = lay_out,
};
