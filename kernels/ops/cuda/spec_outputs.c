/* The outputs that a job declares: their shapes, how they start, and which swap. */
#include "kernels/ops/cuda/spec.h"

#include "proto/json.h"
#include "proto/names.h"

struct declared {
    const char *like, *from;
    int dtype, combine;
    json_t *shape;
};

static const char *const combinations[] = {"sum", NULL};

static const struct param fields[] = {
    {"like", PARAM_TEXT, .offset = offsetof(struct declared, like), .optional = true},
    {"from", PARAM_TEXT, .offset = offsetof(struct declared, from), .optional = true},
    {"dtype", PARAM_CHOICE, .offset = offsetof(struct declared, dtype), .optional = true,
     .choices = dtype_names},
    {"shape", PARAM_ANY, .offset = offsetof(struct declared, shape), .optional = true},
    {"combine", PARAM_CHOICE, .offset = offsetof(struct declared, combine), .optional = true,
     .choices = combinations},
    {0},
};

static enum status shape_output(const struct user_kernel *user, json_t *json, struct shape *shape,
                                struct user_output *output, struct error *err)
{
    struct declared declared = {.dtype = -1, .combine = -1};
    TRY(params_parse(fields, "field", NULL, json, &declared, err));
    if (declared.from && declared.combine >= 0)
        return FAIL_AT(err, "combine",
                       "a sum over the pieces starts at zero, so it cannot be \"from\" an input");
    if (declared.from ? json_object_size(json) > 1
                      : !declared.like && (declared.dtype < 0 || !declared.shape))
        return FAIL(err, WQ_INVALID,
                    "an output is {\"dtype\", \"shape\"}, {\"like\": INPUT} or {\"from\": INPUT}");
    if (declared.from || declared.like) {
        int model = 0;
        TRY(error_under(user_find_array(user, ROLE_INPUT,
                                        declared.from ? declared.from : declared.like, &model, err),
                        err, declared.from ? "from" : "like"));
        *shape = user->shapes[model];
        output->start = declared.from ? model : NO_ARRAY;
    }
    if (declared.dtype >= 0)
        shape->dtype = (enum dtype)declared.dtype;
    if (declared.combine >= 0 && shape->dtype == DTYPE_BOOL)
        return FAIL_AT(err, "combine", "bool cannot be summed; count in an integer type");
    output->summed = declared.combine >= 0 && user->given.split;
    return declared.shape ? error_under(user_dims(user, declared.shape, shape, err), err, "shape")
                          : WQ_OK;
}

static enum status add_output(struct user_kernel *user, const char *name, json_t *json,
                              struct op_layout *layout, struct error *err)
{
    TRY(name_check("output", name, err));
    size_t index = layout->output_count++;
    struct user_output *output = &user->outputs[index];
    *output = (struct user_output){.start = NO_ARRAY, .partner = NO_ARRAY, .want = NO_ARRAY};
    TRY(shape_output(user, json, &layout->outputs[index], output, err));
    int namesake = names_find(user->names, name);
    if (namesake >= 0 && namesake != output->start)
        return FAIL(err, WQ_INVALID,
                    "'%s' is also an input; an output may share its name only with the input that "
                    "it is \"from\"",
                    name);
    layout->output_names[index] = user->names[user->array_count] = name;
    user->shapes[user->array_count++] = layout->outputs[index];
    return WQ_OK;
}

static enum status add_swap(struct user_kernel *user, const json_t *pair, struct error *err)
{
    if (json_array_size(pair) != 2)
        return FAIL(err, WQ_INVALID,
                    "'swap' is a list of pairs of outputs, such as [[\"a\", \"b\"]]");
    int arrays[2] = {0};
    for (size_t i = 0; i < 2; i++)
        TRY(error_under_index(
            user_pick_array(user, ROLE_OUTPUT, json_array_get(pair, i), &arrays[i], err), err, i));
    const struct shape *a = &user->shapes[arrays[0]];
    const struct shape *b = &user->shapes[arrays[1]];
    if (a->dtype != b->dtype || !shape_same_dims(a, b))
        return FAIL(err, WQ_INVALID,
                    "outputs that swap must be alike, but '%s' is %s %s and '%s' is %s %s",
                    user->names[arrays[0]], dtype_names[a->dtype], shape_format(a).text,
                    user->names[arrays[1]], dtype_names[b->dtype], shape_format(b).text);
    for (size_t i = 0; i < 2; i++) {
        int *partner = &user->outputs[arrays[i] - user->input_count].partner;
        if (*partner != NO_ARRAY)
            return FAIL(err, WQ_INVALID, "'%s' is named twice in 'swap'", user->names[arrays[i]]);
        *partner = arrays[!i];
    }
    return WQ_OK;
}

enum status user_parse_outputs(struct user_kernel *user, struct op_layout *layout,
                               struct error *err)
{
    if (json_object_size(user->given.outputs) > OP_MAX_OUTPUTS)
        return FAIL_AT(err, "outputs", "there are %zu outputs; at most %d are allowed",
                       json_object_size(user->given.outputs), OP_MAX_OUTPUTS);
    layout->output_count = 0;
    layout->output_names[0] = NULL;
    const char *name = NULL;
    json_t *json = NULL;
    json_object_foreach (user->given.outputs, name, json)
        TRY(error_under(error_under(add_output(user, name, json, layout, err), err, name), err,
                        "outputs"));
    for (size_t i = 0; i < json_array_size(user->given.swap); i++)
        TRY(error_under(
            error_under_index(add_swap(user, json_array_get(user->given.swap, i), err), err, i),
            err, "swap"));
    return WQ_OK;
}
