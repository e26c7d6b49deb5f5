#include "kernels/ops/fill/fill.h"

static const char *const patterns[] = {[FILL_CONSTANT] = "constant",
                                       [FILL_INDEX] = "index",
                                       [FILL_UNIFORM] = "uniform",
                                       [FILL_NORMAL] = "normal",
                                       NULL};

static const struct param params[] = {
    {.name = "shape",
     .type = PARAM_SHAPE,
     .offset = offsetof(struct fill_params, shape),
     .help = "The extents; [] makes a scalar."},
    {.name = "dtype",
     .type = PARAM_CHOICE,
     .choices = dtype_names,
     .fallback = "\"float32\"",
     .offset = offsetof(struct fill_params, shape.dtype),
     .help = "The type of the elements."},
    {.name = "pattern",
     .type = PARAM_CHOICE,
     .choices = patterns,
     .fallback = "\"constant\"",
     .offset = offsetof(struct fill_params, recipe.pattern),
     .help = "index counts in C order; uniform is [0, 1), or an integer type's whole range."},
    {.name = "value",
     .type = PARAM_NUMBER,
     .fallback = "0",
     .offset = offsetof(struct fill_params, value),
     .help = "The constant."},
    {.name = "seed",
     .type = PARAM_NUMBER,
     .fallback = "0",
     .offset = offsetof(struct fill_params, seed),
     .help = "Chooses the random sequence: 0 to 2^64 - 1."},
    {0},
};

static int exact_bits(enum dtype dtype)
{
    static const int bits[DTYPE_COUNT] = {[DTYPE_BOOL] = 1,
                                          [DTYPE_FLOAT16] = 11,
                                          [DTYPE_BFLOAT16] = 8,
                                          [DTYPE_FLOAT32] = 24,
                                          [DTYPE_FLOAT64] = 53};
    return bits[dtype] ? bits[dtype] : 8 * (int)dtype_size(dtype);
}

static enum status lay_out(void *parsed, const struct shape *inputs, struct op_layout *layout,
                           struct error *err)
{
    (void)inputs;
    struct fill_params *fill = parsed;
    struct fill_recipe *recipe = &fill->recipe;
    enum dtype dtype = fill->shape.dtype;
    if (recipe->pattern == FILL_NORMAL && dtype_kind(dtype) != KIND_FLOAT)
        return FAIL_PARAM(
            err, "pattern",
            "the pattern 'normal' makes floats, not %s; fill float32 and add a cast step",
            dtype_names[dtype]);
    if (recipe->pattern != FILL_CONSTANT && fill->value.value.uint != 0)
        return FAIL_PARAM(err, "value",
                          "'value' belongs to the pattern 'constant'; '%s' would ignore it",
                          patterns[recipe->pattern]);
    union scalar seed;
    TRY(error_at_param(number_fit(fill->value, dtype, &recipe->constant, err), err, "value"));
    TRY(error_at_param(number_fit(fill->seed, DTYPE_UINT64, &seed, err), err, "seed"));
    recipe->key = fill_draw(seed.uint, 0);
    recipe->random_bits = exact_bits(dtype);
    recipe->step = ldexp(1, -recipe->random_bits);

    layout->outputs[0] = fill->shape;
    layout->flops_per_unit = NAN;
    return WQ_OK;
}

const struct op fill_op = {
    .name = "fill",
    .summary = "Makes an array on the device: a constant, a count, or random numbers.",
    .example = "{\"op\": \"fill\", \"params\": {\"shape\": [2, 3], \"pattern\": \"uniform\"}}",
    .params = params,
    .params_size = sizeof(struct fill_params),
    .lay_out = lay_out,
};
