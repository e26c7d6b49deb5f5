/* What each output is checked against, and how closely. */
#include "kernels/ops/cuda/spec.h"

#include <float.h>
#include <math.h>

#include "proto/json.h"
#include "proto/names.h"

const char *const on_mismatch_names[] = {
    [MISMATCH_FAIL] = "fail", [MISMATCH_REPORT] = "report", NULL};

/* Some ulps in the short types, and room for sums taken in another order in the long ones. */
static const struct {
    double rtol, atol;
} tolerances[DTYPE_COUNT] = {
    [DTYPE_BFLOAT16] = {1.6e-2, 1e-5},
    [DTYPE_FLOAT16] = {2e-3, 1e-5},
    [DTYPE_FLOAT32] = {1e-5, 1e-6},
    [DTYPE_FLOAT64] = {1e-10, 1e-12},
};

struct expectation {
    const char *input;
    double rtol, atol;
    enum on_mismatch on_mismatch;
};

static const struct param fields[] = {
    {"input", PARAM_TEXT, .offset = offsetof(struct expectation, input)},
    {"rtol", PARAM_REAL, .offset = offsetof(struct expectation, rtol), .optional = true,
     .max = DBL_MAX},
    {"atol", PARAM_REAL, .offset = offsetof(struct expectation, atol), .optional = true,
     .max = DBL_MAX},
    {"on_mismatch", PARAM_CHOICE, .offset = offsetof(struct expectation, on_mismatch),
     .optional = true, .choices = on_mismatch_names},
    {0},
};

/* One value serves for all, and a vector for any shape of its size. */
static bool shapes_compare(const struct shape *got, const struct shape *want)
{
    return shape_same_dims(got, want) || want->ndim == 0 ||
           (shape_elements(got) == shape_elements(want) && (got->ndim <= 1 || want->ndim == 1));
}

static enum status add_expectation(struct user_kernel *user, const char *name, json_t *json,
                                   struct op_layout *layout, struct error *err)
{
    int array = 0;
    TRY(user_find_array(user, ROLE_OUTPUT, name, &array, err));
    struct user_output *output = &user->outputs[array - user->input_count];
    struct expectation given = {.rtol = NAN, .atol = NAN, .on_mismatch = user->given.on_mismatch};
    TRY(params_parse(fields, "field", NULL, json, &given, err));
    TRY(error_under(user_find_array(user, ROLE_INPUT, given.input, &output->want, err), err,
                    "input"));
    const struct shape *got = &user->shapes[array];
    const struct shape *want = &user->shapes[output->want];
    if (!shapes_compare(got, want))
        return FAIL_AT(err, "input", "the output '%s' has shape %s, but '%s' has %s", name,
                       shape_format(got).text, given.input, shape_format(want).text);

    /* The coarser type sets the defaults, but an integer output is exact. */
    bool want_is_coarser = dtype_kind(got->dtype) == KIND_FLOAT &&
                           tolerances[want->dtype].rtol > tolerances[got->dtype].rtol;
    enum dtype coarser = want_is_coarser ? want->dtype : got->dtype;
    output->rtol = isnan(given.rtol) ? tolerances[coarser].rtol : given.rtol;
    output->atol = isnan(given.atol) ? tolerances[coarser].atol : given.atol;
    output->only_report = given.on_mismatch == MISMATCH_REPORT;
    layout->inputs[output->want].reread = true;
    return WQ_OK;
}

enum status user_parse_expect(struct user_kernel *user, struct op_layout *layout, struct error *err)
{
    /* It may stand among the outputs, as well as beside `expect` or within one of them. */
    json_t *mode = json_object_get(user->given.expect, "on_mismatch");
    if (json_is_string(mode))
        TRY(error_under(
            error_under(names_pick(on_mismatch_names, "on_mismatch", json_string_value(mode),
                                   (int *)&user->given.on_mismatch, err),
                        err, "on_mismatch"),
            err, "expect"));
    const char *name = NULL;
    json_t *json = NULL;
    json_object_foreach (user->given.expect, name, json)
        if (json != mode || !json_is_string(mode))
            TRY(error_under(error_under(add_expectation(user, name, json, layout, err), err, name),
                            err, "expect"));
    return WQ_OK;
}
