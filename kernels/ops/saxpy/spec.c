#include "kernels/ops.h"
#include "kernels/ops/saxpy/saxpy.h"

extern const struct op saxpy_op;

static const struct param params[] = {
    {.name = "alpha",
     .type = PARAM_NUMBER,
     .fallback = "1",
     .offset = offsetof(struct saxpy_params, given),
     .help = "The factor; whole for integer arrays."},
    {0},
};

static enum status fit_alpha(struct saxpy_params *saxpy, enum dtype dtype, struct error *err)
{
    if (dtype_kind(dtype) == KIND_FLOAT)
        return number_fit(saxpy->given, dtype == DTYPE_FLOAT64 ? dtype : DTYPE_FLOAT32,
                          &saxpy->alpha, err);
    if (number_fit(saxpy->given, DTYPE_INT64, &saxpy->alpha, err) == WQ_OK)
        return WQ_OK;
    return FAIL(err, WQ_INVALID,
                "with %s arrays 'alpha' must be a whole number that fits int64; "
                "add a cast step to work in floats",
                dtype_names[dtype]);
}

static enum status lay_out(void *parsed, const struct shape *inputs, struct op_layout *layout,
                           struct error *err)
{
    if (!shape_same_dims(&inputs[0], &inputs[1]))
        return FAIL_INPUT(err, "y", "saxpy needs inputs of one shape, but 'x' is %s and 'y' is %s",
                          shape_format(&inputs[0]).text, shape_format(&inputs[1]).text);
    TRY(op_check_same_dtype(&saxpy_op, inputs, 1, err));
    TRY(op_check_numeric(&saxpy_op, inputs, err));
    layout->outputs[0] = inputs[0];
    layout->flops_per_unit = 2;
    return error_at_param(fit_alpha(parsed, inputs[0].dtype, err), err, "alpha");
}

const struct op saxpy_op = {
    .name = "saxpy",
    .summary = "alpha x + y, element by element.",
    .example = "{\"op\": \"saxpy\", \"params\": {\"alpha\": 2}, \"inputs\": {\"x\": [1, 2, 3], "
               "\"y\": [4, 5, 6]}}",
    .inputs = {"x", "y"},
    .params = params,
    .params_size = sizeof(struct saxpy_params),
    .lay_out = lay_out,
};
