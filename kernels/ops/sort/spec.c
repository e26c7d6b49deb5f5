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

static enum status lay_out(void *parsed, const struct shape *inputs, struct op_layout *layout,
                           struct error *err)
{
    struct sort_params *sort = parsed;
    TRY(op_check_vector(&sort_op, inputs, err));
    sort->count = inputs[0].dims[0];

    /* CUB keeps 1 KiB for each tile of 2,048 keys or more, among up to 2^28 at a time, and up to
     * 16 KiB of counts for each such portion. Before Hopper it sorts short keys another way, with
     * counts for every block that the card could hold, unless they fit in one tile. */
    sort->scratch_bytes = shape_bytes(&inputs[0]) + min_u64(sort->count, (uint64_t)1 << 28) +
                          sort->count / 4096 + KIB(64);
    if (dtype_size(inputs[0].dtype) < 4 && sort->count > 2048)
        sort->scratch_bytes += MIB(8);
    layout->outputs[0] = inputs[0];
    layout->split = SPLIT_NONE;
    layout->scratch_bytes = sort->scratch_bytes;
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
