#include "proto/planner.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/json.h"
#include "proto/member.h"
#include "proto/plan_graph.h"
#include "proto/values.h"

enum { MAX_OPS = 64 };

struct planner {
    const struct catalogue *catalogue;
    struct plan *plan;
    const char *step_name; /* The user's step being planned. */

    /* The user's steps so far, and where each stands in the plan. */
    char names[PLAN_MAX_STEPS][NAME_SIZE];
    const char *name_list[PLAN_MAX_STEPS + 1];
    size_t steps[PLAN_MAX_STEPS];
    size_t count;

    json_t *referenced; /* The arrays' indices by their references, or NULL. */
    uint64_t small_input_bytes, small_output_bytes;
};

enum status op_find(const char *name, const struct op *const *ops, const struct op **op,
                    struct error *err)
{
    const char *names[MAX_OPS + 1] = {0};
    for (size_t i = 0; i < MAX_OPS && ops[i]; i++)
        names[i] = ops[i]->name;
    int index = 0;
    TRY(names_pick(names, "op", name, &index, err));
    *op = ops[index];
    return WQ_OK;
}

enum status step_find_op(const json_t *step, const struct op *const *ops, const struct op **op,
                         struct error *err)
{
    const char *name = NULL;
    TRY(member_text(step, "op", &name, err));
    return error_under(op_find(name, ops, op, err), err, "op");
}

enum status step_find_name(const json_t *step, size_t index, char name[NAME_SIZE],
                           struct error *err)
{
    snprintf(name, NAME_SIZE, "step%zu", index);
    if (!json_member(step, "name"))
        return WQ_OK;
    const char *given = NULL;
    TRY(member_text(step, "name", &given, err));
    TRY(error_under(name_check("step", given, err), err, "name"));
    text_copy(name, NAME_SIZE, given);
    return WQ_OK;
}

static struct plan_array *add_array(struct plan *plan, enum array_origin origin, size_t *index)
{
    *index = plan->array_count;
    struct plan_array *array = APPEND(plan->arrays, plan->array_count);
    array->origin = origin;
    return array;
}

static enum status add_implied_step(struct planner *planner, const char *op_name, json_t *params,
                                    size_t *array, struct error *err);

static enum status convert_array(struct planner *planner, enum dtype dtype, size_t *array,
                                 struct error *err)
{
    if (planner->plan->arrays[*array].shape.dtype == dtype)
        return WQ_OK;
    json_t *params = json_pack("{s:s}", "dtype", dtype_names[dtype]);
    enum status status = add_implied_step(planner, "cast", params, array, err);
    json_decref(params);
    return status;
}

static enum status add_prefix(struct planner *planner, struct plan_step *step, struct error *err)
{
    size_t input = step->layout.input_count++;
    step->inputs[input] = step->inputs[0];
    step->layout.inputs[input] = (struct op_input_layout){.name = "prefix", .whole = true};
    TRY(add_implied_step(planner, "reduce", NULL, &step->inputs[input], err));
    planner->plan->steps[planner->plan->step_count - 1].layout.stops_at_member = true;
    step->layout.inputs[input].dtype = planner->plan->arrays[step->inputs[input]].shape.dtype;
    return WQ_OK;
}

static enum status lay_out_step(struct planner *planner, struct plan_step *step, json_t *params,
                                struct error *err)
{
    enum status status =
        params_parse(step->op->params, "parameter", NULL, params, step->params, err);
    TRY(error_under(status, err, "params"));
    struct shape shapes[OP_MAX_INPUTS] = {0};
    for (size_t i = 0; i < step->layout.input_count; i++) {
        shapes[i] = planner->plan->arrays[step->inputs[i]].shape;
        step->layout.inputs[i].dtype = shapes[i].dtype;
    }
    step->layout.output_names[0] = "out";
    step->layout.output_count = 1;
    step->layout.members = planner->plan->members;
    TRY(step->op->lay_out(step->params, shapes, &step->layout, err));
    for (size_t o = 0; o < step->layout.output_count; o++)
        TRY(shape_check(&step->layout.outputs[o], err));
    if (step->graph)
        TRY(plan_graph_complete(planner->plan, planner->catalogue, step, err));
    for (size_t i = 0; i < step->layout.input_count; i++)
        TRY(convert_array(planner, step->layout.inputs[i].dtype, &step->inputs[i], err));
    return step->layout.wants_prefix ? add_prefix(planner, step, err) : WQ_OK;
}

/* `step` has its op and its inputs. */
static enum status add_step(struct planner *planner, struct plan_step *step, json_t *params,
                            struct error *err)
{
    struct plan *plan = planner->plan;
    step->params = alloc_zeroed(1, step->op->params_size);
    enum status status = lay_out_step(planner, step, params, err);
    if (status != WQ_OK) {
        free(step->params);
        return status;
    }
    text_copy(step->name, sizeof step->name, planner->step_name);
    step->output = plan->array_count;
    for (size_t o = 0, index = 0; o < step->layout.output_count; o++)
        add_array(plan, ARRAY_COMPUTED, &index)->shape = step->layout.outputs[o];
    *APPEND(plan->steps, plan->step_count) = *step;
    plan->user_code |= step->op->user_code;
    plan->compile_only |= step->layout.compile_only;
    plan->benchmark |= step->layout.benchmark;
    return WQ_OK;
}

/* Replaces `*array`, which is the op's input if it takes one, with the op's output. */
static enum status add_implied_step(struct planner *planner, const char *op_name, json_t *params,
                                    size_t *array, struct error *err)
{
    struct plan_step step = {.implied = true, .inputs = {*array}};
    TRY(op_find(op_name, planner->catalogue->ops, &step.op, err));
    step.layout.input_count = step.op->inputs[0] != NULL;
    TRY(add_step(planner, &step, params, err));
    *array = step.output;
    return WQ_OK;
}

static enum status input_from_fill(struct planner *planner, json_t *input, size_t *array,
                                   struct error *err)
{
    enum status status = add_implied_step(planner, "fill", json_member(input, "fill"), array, err);
    if (status == WQ_OK)
        return WQ_OK;
    /* Here the parameters stand directly under "fill", not under "params". */
    const char *below = *err->field ? strchrnul(err->field + 1, '/') : err->field;
    memmove(err->field, below, strlen(below) + 1);
    return error_under(status, err, "fill");
}

static enum status add_values(struct planner *planner, const json_t *values, enum dtype dtype,
                              size_t *index, struct error *err)
{
    struct plan_array *array = add_array(planner->plan, ARRAY_VALUES, index);
    array->shape.dtype = dtype;
    return values_from_json(values, &array->shape, &array->bytes, err);
}

/* Nested lists cannot spell every empty shape, so `shape` may stand beside them. */
static enum status reshape(struct shape *shape, const json_t *dims, struct error *err)
{
    struct shape wanted = *shape;
    TRY(dims_from_json(dims, &wanted, err));
    if (shape_elements(&wanted) != shape_elements(shape))
        return FAIL(err, WQ_INVALID, "values of shape %s do not fill shape %s",
                    shape_format(shape).text, shape_format(&wanted).text);
    *shape = wanted;
    return WQ_OK;
}

static enum status input_from_values(struct planner *planner, json_t *input, size_t *array,
                                     struct error *err)
{
    int dtype = DTYPE_FLOAT64;
    if (json_member(input, "dtype"))
        TRY(member_pick(input, "dtype", dtype_names, &dtype, err));
    const json_t *values = json_member(input, "values");
    TRY(error_under(add_values(planner, values, (enum dtype)dtype, array, err), err, "values"));
    const json_t *dims = json_member(input, "shape");
    if (!dims)
        return WQ_OK;
    return error_under(reshape(&planner->plan->arrays[*array].shape, dims, err), err, "shape");
}

static enum status count_small(uint64_t *total, const struct shape *shape, const char *what,
                               struct error *err)
{
    *total += shape_is_small(shape) ? shape_bytes(shape) : 0;
    if (*total <= PLAN_MAX_SMALL_BYTES)
        return WQ_OK;
    return FAIL(err, WQ_TOO_LARGE,
                "the job's %s of up to %d bytes each take more than the limit of %d together; use "
                "fewer, larger arrays, or several jobs",
                what, SMALL_ARRAY_BYTES, PLAN_MAX_SMALL_BYTES);
}

static enum status add_reference(struct planner *planner, struct reference reference, size_t *index,
                                 struct error *err)
{
    char *text = reference_text(reference);
    const json_t *known = json_object_get(planner->referenced, text);
    if (known) {
        *index = (size_t)json_integer_value(known);
        free(text);
        return WQ_OK;
    }
    struct plan_array *array = add_array(planner->plan, ARRAY_STORED, index);
    array->reference = text;
    planner->referenced = planner->referenced ? planner->referenced : json_object();
    json_object_set_new(planner->referenced, text, json_integer((json_int_t)*index));
    enum status status =
        planner->catalogue->find(planner->catalogue->context, reference, array, err);
    TRY(reference_under(status, reference, err));
    return array->origin == ARRAY_FILE
               ? WQ_OK
               : count_small(&planner->small_input_bytes, &array->shape, "stored inputs", err);
}

static enum status input_from_data(struct planner *planner, json_t *input, size_t *array,
                                   struct error *err)
{
    struct reference reference = {.kind = REFERENCE_DATA};
    TRY(member_text(input, "data", &reference.name, err));
    return add_reference(planner, reference, array, err);
}

static enum status input_from_job(struct planner *planner, json_t *input, size_t *array,
                                  struct error *err)
{
    struct reference reference = {.kind = REFERENCE_JOB};
    TRY(member_text(input, "job", &reference.name, err));
    if (json_member(input, "output"))
        TRY(member_text(input, "output", &reference.output, err));
    return add_reference(planner, reference, array, err);
}

static enum status input_from_path(struct planner *planner, json_t *input, size_t *array,
                                   struct error *err)
{
    struct reference reference;
    TRY(reference_from_path(input, &reference, err));
    return add_reference(planner, reference, array, err);
}

static const struct plan_step *user_step(const struct planner *planner, int index)
{
    return &planner->plan->steps[planner->steps[index]];
}

static enum status input_from_step(struct planner *planner, json_t *input, size_t *array,
                                   struct error *err)
{
    const char *name = NULL;
    int index = 0;
    TRY(member_text(input, "step", &name, err));
    TRY(error_under(names_pick(planner->name_list, "earlier step", name, &index, err), err,
                    "step"));
    const struct plan_step *step = user_step(planner, index);
    int output = 0;
    if (json_member(input, "output"))
        TRY(member_pick(input, "output", step->layout.output_names, &output, err));
    else if (step->layout.output_count != 1)
        return FAIL_AT(err, "output", "the step '%s' has %zu outputs, so 'output' must name one",
                       name, step->layout.output_count);
    *array = step->output + (size_t)output;
    return WQ_OK;
}

/* An object is the kind of input whose first key it has. */
static const struct {
    const char *keys[6];
    enum status (*add)(struct planner *, json_t *input, size_t *array, struct error *);
} input_kinds[] = {
    {{"data"}, input_from_data},         {{"values", "dtype", "shape"}, input_from_values},
    {{"fill"}, input_from_fill},         {{"step", "output"}, input_from_step},
    {{"job", "output"}, input_from_job}, {{REFERENCE_PATH_KEYS}, input_from_path},
};

static enum status add_input(struct planner *planner, json_t *input, size_t *array,
                             struct error *err)
{
    if (json_is_array(input) || json_is_number(input))
        return add_values(planner, input, DTYPE_FLOAT64, array, err);
    const char *known[COUNT_OF(input_kinds) * COUNT_OF(input_kinds->keys)] = {0};
    size_t known_count = 0;
    for (size_t i = 0; i < COUNT_OF(input_kinds); i++) {
        const char *const *keys = input_kinds[i].keys;
        if (json_object_get(input, keys[0])) {
            TRY(names_check_keys(keys, "field", input, err));
            return input_kinds[i].add(planner, input, array, err);
        }
        for (; *keys; keys++)
            if (names_find(known, *keys) < 0)
                known[known_count++] = *keys;
    }
    if (json_is_object(input))
        TRY(names_check_keys(known, "field of an input", input, err));
    return FAIL(err, WQ_INVALID,
                "an input is a list of values, or an object with \"data\", \"values\", \"fill\", "
                "\"step\", \"job\" or \"path\"; found %s",
                json_is_object(input) ? "none of those" : json_kind(input));
}

/* Those of a built-in op, or for a user's kernel those that the job gives. */
static enum status name_inputs(json_t *inputs, const struct op *op, struct op_layout *layout,
                               struct error *err)
{
    for (const char *const *name = op->inputs; *name; name++)
        layout->inputs[layout->input_count++].name = *name;
    if (!inputs)
        return WQ_OK;
    if (!op->user_code || !json_is_object(inputs))
        return names_check_keys(op->inputs, "input", inputs, err);
    if (json_object_size(inputs) > OP_MAX_INPUTS)
        return FAIL(err, WQ_INVALID, "there are %zu inputs; at most %d are allowed",
                    json_object_size(inputs), OP_MAX_INPUTS);
    const char *name = NULL;
    json_t *input = NULL;
    json_object_foreach (inputs, name, input) {
        TRY(error_under(name_check("input", name, err), err, name));
        layout->inputs[layout->input_count++].name = name;
    }
    return WQ_OK;
}

static enum status add_inputs(struct planner *planner, json_t *inputs, struct plan_step *step,
                              struct error *err)
{
    TRY(name_inputs(inputs, step->op, &step->layout, err));
    for (size_t i = 0; i < step->layout.input_count; i++) {
        const char *name = step->layout.inputs[i].name;
        json_t *input = json_member(inputs, name);
        if (!input)
            return FAIL_AT(err, name, "%s needs the input '%s'", step->op->name, name);
        enum status status =
            step->op->takes_graph
                ? plan_graph_resolve(planner->plan, planner->catalogue, input, step, err)
                : add_input(planner, input, &step->inputs[i], err);
        TRY(error_under(status, err, name));
    }
    return WQ_OK;
}

/* `json` holds "op", "params" and "inputs": it is a step, or a job without steps. */
static enum status add_user_step(struct planner *planner, json_t *json, struct error *err)
{
    struct plan_step step = {0};
    planner->step_name = planner->names[planner->count];
    TRY(step_find_op(json, planner->catalogue->ops, &step.op, err));
    TRY(error_under(add_inputs(planner, json_member(json, "inputs"), &step, err), err, "inputs"));
    TRY(add_step(planner, &step, json_member(json, "params"), err));
    if (step.layout.casts_output)
        TRY(convert_array(planner, step.layout.final_dtype, &step.output, err));
    if (step.graph)
        planner->plan->arrays[step.output].graph = step.graph;
    planner->steps[planner->count] = planner->plan->step_count - 1;
    if (*planner->step_name)
        planner->name_list[planner->count] = planner->step_name;
    planner->count++;
    return WQ_OK;
}

static enum status add_named_step(struct planner *planner, json_t *json, struct error *err)
{
    static const char *const fields[] = {"name", "op", "params", "inputs", NULL};
    TRY(names_check_keys(fields, "step field", json, err));
    char *name = planner->names[planner->count];
    TRY(step_find_name(json, planner->count, name, err));
    if (names_find(planner->name_list, name) >= 0)
        return FAIL_AT(err, "name", "two steps are named '%s'", name);
    return add_user_step(planner, json, err);
}

static enum status add_steps(struct planner *planner, const json_t *steps, struct error *err)
{
    if (!json_is_array(steps))
        return FAIL(err, WQ_INVALID, "'steps' must be a list, not %s", json_kind(steps));
    size_t count = json_array_size(steps);
    if (count < 1 || count > PLAN_MAX_STEPS)
        return FAIL(err, WQ_INVALID, "the job has %zu steps; it may have from 1 to %d", count,
                    PLAN_MAX_STEPS);
    for (size_t i = 0; i < count; i++)
        TRY(error_under_index(add_named_step(planner, json_array_get(steps, i), err), err, i));
    return WQ_OK;
}

/* `name` is an output of the last step, or "STEP.OUTPUT". */
static enum status keep_output(struct planner *planner, const char *name, struct error *err)
{
    struct plan *plan = planner->plan;
    int index = (int)planner->count - 1;
    const char *dot = strchr(name, '.');
    if (dot) {
        char step_name[NAME_SIZE + 1];
        text_copy(step_name, min_u64(sizeof step_name, (size_t)(dot - name) + 1), name);
        TRY(names_pick(planner->name_list, "step", step_name, &index, err));
    }
    const struct plan_step *step = user_step(planner, index);
    int namesake = names_find(planner->name_list, name);
    if (namesake >= 0 && names_find(step->layout.output_names, name) < 0 &&
        user_step(planner, namesake)->layout.output_count > 0)
        return FAIL(err, WQ_INVALID, "'%s' is a step; keep its output as '%s.%s'", name, name,
                    user_step(planner, namesake)->layout.output_names[0]);
    TRY(names_pick(step->layout.output_names, "output", dot ? dot + 1 : name, &index, err));
    for (size_t i = 0; i < plan->output_count; i++)
        if (strcmp(plan->outputs[i].name, name) == 0)
            return FAIL(err, WQ_INVALID, "'%s' is kept twice", name);
    struct plan_output *output = APPEND(plan->outputs, plan->output_count);
    text_copy(output->name, sizeof output->name, name);
    output->array = step->output + (size_t)index;
    return count_small(&planner->small_output_bytes, &plan->arrays[output->array].shape, "outputs",
                       err);
}

static enum status keep_outputs(struct planner *planner, const json_t *keep, struct error *err)
{
    if (!keep) {
        const struct op_layout *last = &user_step(planner, (int)planner->count - 1)->layout;
        for (size_t o = 0; o < last->output_count; o++)
            TRY(keep_output(planner, last->output_names[o], err));
        return WQ_OK;
    }
    if (!json_is_array(keep))
        return FAIL(err, WQ_INVALID, "'keep' must be a list of names, not %s", json_kind(keep));
    for (size_t i = 0; i < json_array_size(keep); i++) {
        const json_t *name = json_array_get(keep, i);
        enum status status =
            json_is_string(name)
                ? keep_output(planner, json_string_value(name), err)
                : FAIL(err, WQ_INVALID, "'keep' holds names, not %s", json_kind(name));
        TRY(error_under_index(status, err, i));
    }
    return WQ_OK;
}

static enum status build(struct planner *planner, json_t *request, struct error *err)
{
    static const char *const step_fields[] = {"op", "params", "inputs"};
    const json_t *steps = json_member(request, "steps");
    if (steps) {
        for (size_t i = 0; i < COUNT_OF(step_fields); i++)
            if (json_member(request, step_fields[i]))
                return FAIL_AT(err, step_fields[i],
                               "a job with 'steps' gives '%s' in each step, not beside them",
                               step_fields[i]);
        TRY(error_under(add_steps(planner, steps, err), err, "steps"));
    } else if (json_member(request, "op")) {
        TRY(add_user_step(planner, request, err));
    } else {
        return FAIL_AT(err, "op", "a job needs an 'op', or 'steps'");
    }
    return error_under(keep_outputs(planner, json_member(request, "keep"), err), err, "keep");
}

enum status plan_build(json_t *request, const struct catalogue *catalogue, struct plan *plan,
                       struct error *err)
{
    struct planner planner = {.catalogue = catalogue, .plan = plan};
    plan->request = json_incref(request);
    enum status status = build(&planner, request, err);
    json_decref(planner.referenced);
    if (plan->compile_only)
        plan->output_count = 0;
    return status;
}
