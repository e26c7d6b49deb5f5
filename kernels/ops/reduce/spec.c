#include "kernels/ops/reduce/reduce.h"

static const char *const hows[] = {
    [REDUCE_SUM] = "sum",   [REDUCE_MIN] = "min", [REDUCE_MAX] = "max",
    [REDUCE_MEAN] = "mean", [REDUCE_STD] = "std", NULL};

static const struct param params[] = {
    {.name = "how",
     .type = PARAM_CHOICE,
     .choices = hows,
     .fallback = "\"sum\"",
     .offset = offsetof(struct reduce_params, how),
     .help = "std divides by n - 1."},
    {0},
};

static enum dtype result_dtype(enum reduce_how how, enum dtype input)
{
    if (how == REDUCE_MIN || how == REDUCE_MAX)
        return input;
    if (how != REDUCE_SUM || dtype_kind(input) == KIND_FLOAT)
        return DTYPE_FLOAT64;
    return dtype_kind(input) == KIND_UNSIGNED ? DTYPE_UINT64 : DTYPE_INT64;
}

static enum status lay_out(void *parsed, const struct shape *inputs, struct op_layout *layout,
                           struct error *err)
{
    enum reduce_how how = ((const struct reduce_params *)parsed)->how;
    if ((how == REDUCE_MIN || how == REDUCE_MAX) && shape_elements(&inputs[0]) == 0)
        return FAIL_INPUT(err, "x", "an empty array has no %s: 'x' has shape %s", hows[how],
                          shape_format(&inputs[0]).text);
    layout->outputs[0].dtype = result_dtype(how, inputs[0].dtype);
    layout->flops_per_unit = how == REDUCE_STD ? 4 : 1;
    layout->partial_bytes = sizeof(struct partial);
    layout->scratch_bytes = REDUCE_MAX_PARTS * sizeof(struct partial);
    return WQ_OK;
}

const struct op reduce_op = {
    .name = "reduce",
    .summary = "The sum, minimum, maximum, mean or standard deviation of all elements.",
    .example = "{\"op\": \"reduce\", \"params\": {\"how\": \"mean\"}, \"inputs\": {\"x\": [[1, 2], "
               "[3, 4]]}}",
    .inputs = {"x"},
    .params = params,
    .params_size = sizeof(struct reduce_params),
    .lay_out = lay_out,
};
