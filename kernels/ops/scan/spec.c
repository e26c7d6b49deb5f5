#include "kernels/ops/scan/scan.h"

#include "kernels/ops.h"
#include "proto/base.h"

extern const struct op scan_op;

static const struct param params[] = {
    {.name = "exclusive",
     .type = PARAM_BOOL,
     .fallback = "false",
     .offset = offsetof(struct scan_params, exclusive),
     .help = "Leaves each element out of its own sum, so the result starts with 0."},
    {0},
};

/* The kernels take 32 and 64 bits. */
static void choose_types(enum dtype dtype, struct op_layout *layout)
{
    enum dtype_kind kind = dtype_kind(dtype);
    if (dtype_size(dtype) < 4)
        layout->inputs[0].dtype = kind == KIND_FLOAT ? DTYPE_FLOAT32 : DTYPE_INT32;
    if (kind == KIND_FLOAT)
        layout->outputs[0].dtype = layout->inputs[0].dtype;
    else
        layout->outputs[0].dtype = kind == KIND_UNSIGNED ? DTYPE_UINT64 : DTYPE_INT64;
    layout->casts_output = kind == KIND_FLOAT;
    layout->final_dtype = dtype;
}

static enum status lay_out(void *parsed, const struct shape *inputs, struct op_layout *layout,
                           struct error *err)
{
    struct scan_params *scan = parsed;
    TRY(op_check_vector(&scan_op, inputs, err));
    uint64_t count = inputs[0].dims[0];
    layout->outputs[0] = inputs[0];
    choose_types(inputs[0].dtype, layout);
    layout->flops_per_unit = 1;
    layout->wants_prefix = layout->members > 1;

    /* CUB keeps up to 20 bytes for each tile, of 640 elements or more, and checks that it can. */
    scan->scratch_bytes = SCAN_CARRY_BYTES + KIB(4) + min_u64(count, SCAN_SLICE) / 32;
    layout->scratch_bytes = scan->scratch_bytes;
    layout->carries = true;
    return WQ_OK;
}

const struct op scan_op = {
    .name = "scan",
    .summary = "A vector's running sum, of its type; integers give 64 bits.",
    .example = "{\"op\": \"scan\", \"inputs\": {\"x\": [1, 2, 3, 4]}}",
    .inputs = {"x"},
    .params = params,
    .params_size = sizeof(struct scan_params),
    .lay_out = lay_out,
};
