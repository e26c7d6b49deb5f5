#include <math.h>

#include "proto/op.h"

struct cast_params {
    enum dtype dtype;
};

static const struct param params[] = {
    {.name = "dtype",
     .type = PARAM_CHOICE,
     .choices = dtype_names,
     .offset = offsetof(struct cast_params, dtype),
     .help = "The type to convert to."},
    {0},
};

static enum status lay_out(void *parsed, const struct shape *inputs, struct op_layout *layout,
                           struct error *err)
{
    (void)err;
    layout->outputs[0] = inputs[0];
    layout->outputs[0].dtype = ((const struct cast_params *)parsed)->dtype;
    layout->flops_per_unit = NAN;
    return WQ_OK;
}

const struct op cast_op = {
    .name = "cast",
    .summary =
        "Converts to another type. Values round to nearest; integers saturate, and NaN becomes 0.",
    .example = "{\"op\": \"cast\", \"params\": {\"dtype\": \"uint8\"}, \"inputs\": {\"x\": [-1, "
               "2.5, 300]}}",
    .inputs = {"x"},
    .params = params,
    .params_size = sizeof(struct cast_params),
    .lay_out = lay_out,
};
