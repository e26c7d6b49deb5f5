#include <inttypes.h>

#include "kernels/ops.h"
#include "kernels/ops/matmul/matmul.h"

extern const struct op matmul_op;

static const char *const precisions[] = {[MATMUL_FULL] = "full",
                                         [MATMUL_TF32] = "tf32",
                                         [MATMUL_FLOAT16] = "float16",
                                         [MATMUL_BFLOAT16] = "bfloat16",
                                         NULL};

static const struct param params[] = {
    {.name = "precision",
     .type = PARAM_CHOICE,
     .choices = precisions,
     .fallback = "\"full\"",
     .offset = offsetof(struct matmul_params, precision),
     .help = "Lets float32 use the tensor cores, by rounding the inputs; sums stay float32."},
    {0},
};

static enum status check_shapes(const struct shape *inputs, struct error *err)
{
    for (size_t i = 0; i < 2; i++)
        if (inputs[i].ndim < 1 || inputs[i].ndim > 2)
            return FAIL_INPUT(err, matmul_op.inputs[i],
                              "matmul takes matrices and vectors, but '%s' has shape %s",
                              matmul_op.inputs[i], shape_format(&inputs[i]).text);
    uint64_t columns = inputs[0].dims[inputs[0].ndim - 1];
    if (columns != inputs[1].dims[0])
        return FAIL_INPUT(err, "b",
                          "the shapes do not fit: 'a' %s has %" PRIu64
                          " columns, but 'b' %s has %" PRIu64 " rows",
                          shape_format(&inputs[0]).text, columns, shape_format(&inputs[1]).text,
                          inputs[1].dims[0]);
    return WQ_OK;
}

/* Rounding first, in a step of its own, lets cuBLAS run its 16-bit kernels, and halves what a gang
 * must exchange. */
static enum status choose_operands(enum matmul_precision precision, enum dtype dtype,
                                   struct op_layout *layout, struct error *err)
{
    enum dtype rounded = precision == MATMUL_FLOAT16    ? DTYPE_FLOAT16
                         : precision == MATMUL_BFLOAT16 ? DTYPE_BFLOAT16
                                                        : DTYPE_FLOAT32;
    if (precision == MATMUL_FULL)
        return WQ_OK;
    if (dtype != DTYPE_FLOAT32 && dtype != rounded)
        return FAIL_PARAM(
            err, "precision",
            "the precision '%s' is for float32 inputs, and these are %s; add a cast step",
            precisions[precision], dtype_names[dtype]);
    layout->inputs[0].dtype = layout->inputs[1].dtype = rounded;
    return WQ_OK;
}

static enum status lay_out(void *parsed, const struct shape *inputs, struct op_layout *layout,
                           struct error *err)
{
    struct matmul_params *matmul = parsed;
    const struct shape *a = &inputs[0];
    const struct shape *b = &inputs[1];
    TRY(check_shapes(inputs, err));
    TRY(op_check_same_dtype(&matmul_op, inputs, 1, err));
    TRY(op_check_numeric(&matmul_op, inputs, err));
    matmul->inner = b->dims[0];
    matmul->columns = shape_row_elements(b);

    struct shape *out = &layout->outputs[0];
    out->dtype = a->dtype == DTYPE_INT8 ? DTYPE_INT32 : a->dtype;
    if (a->ndim == 2)
        out->dims[out->ndim++] = a->dims[0];
    if (b->ndim == 2)
        out->dims[out->ndim++] = b->dims[1];
    layout->split = a->ndim == 2 ? SPLIT_ROWS : SPLIT_NONE;
    layout->inputs[1].whole = true;
    layout->product = true;
    layout->flops_per_unit = 2 * (double)matmul->inner * (double)matmul->columns;
    return choose_operands(matmul->precision, a->dtype, layout, err);
}

const struct op matmul_op = {
    .name = "matmul",
    .summary = "The matrix product a @ b, of the inputs' type; int8 gives int32.",
    .example =
        "{\"op\": \"matmul\", \"inputs\": {\"a\": [[1, 2], [3, 4]], \"b\": [[5, 6], [7, 8]]}}",
    .inputs = {"a", "b"},
    .params = params,
    .params_size = sizeof(struct matmul_params),
    .lay_out = lay_out,
};
