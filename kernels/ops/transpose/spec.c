#include "kernels/ops/transpose/transpose.h"

#include <math.h>

static const struct param params[] = {{0}};

static enum status lay_out(void *parsed, const struct shape *inputs, struct op_layout *layout,
                           struct error *err)
{
    const struct shape *x = &inputs[0];
    if (x->ndim < 2 || x->ndim > 3)
        return FAIL_INPUT(
            err, "x", "transpose takes a matrix, or an image with channels, but 'x' has shape %s",
            shape_format(x).text);
    uint64_t cell_bytes = dtype_size(x->dtype) * (x->ndim == 3 ? x->dims[2] : 1);
    *(struct transpose_params *)parsed =
        (struct transpose_params){x->dims[0], x->dims[1], cell_bytes};
    layout->outputs[0] = *x;
    layout->outputs[0].dims[0] = x->dims[1];
    layout->outputs[0].dims[1] = x->dims[0];
    layout->split = SPLIT_ROWS;
    layout->inputs[0].whole = true;
    layout->inputs[0].bytes_per_unit = (double)(x->dims[0] * cell_bytes);
    layout->flops_per_unit = NAN;
    return WQ_OK;
}

const struct op transpose_op = {
    .name = "transpose",
    .summary = "Swaps a matrix's rows and columns. An image's pixels keep their channels.",
    .example = "{\"op\": \"transpose\", \"inputs\": {\"x\": [[1, 2, 3], [4, 5, 6]]}}",
    .inputs = {"x"},
    .params = params,
    .params_size = sizeof(struct transpose_params),
    .lay_out = lay_out,
};
