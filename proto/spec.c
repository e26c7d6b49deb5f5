#include "proto/spec.h"

#include <string.h>

#include "proto/base.h"
#include "proto/json.h"

const struct param spec_settings[] = {
    {.name = "gpus",
     .type = PARAM_INT,
     .min = 1,
     .max = GANG_MAX_MEMBERS,
     .fallback = "1",
     .offset = offsetof(struct job_spec, gpus),
     .help = "How many ranks of one pool share the job, on the CPU back end too."},
    {.name = "backend",
     .type = PARAM_CHOICE,
     .choices = backend_names,
     .fallback = "\"auto\"",
     .offset = offsetof(struct job_spec, backend),
     .help = "auto takes CPU workers only while no CUDA worker is connected."},
    {.name = "priority",
     .type = PARAM_INT,
     .min = -1e9,
     .max = 1e9,
     .fallback = "0",
     .offset = offsetof(struct job_spec, priority),
     .help = "Among a user's jobs, higher goes first."},
    {.name = "timeout_s",
     .type = PARAM_REAL,
     .min = 0.001,
     .max = 30 * 86400,
     .fallback = "3600",
     .offset = offsetof(struct job_spec, timeout_s),
     .help = "Leaves out the time in the queue. --max-timeout may lower its default and limit."},
    {.name = "profile",
     .type = PARAM_BOOL,
     .fallback = "false",
     .offset = offsetof(struct job_spec, profile),
     .help = "Also read the GPU's counters."},
    {0},
};

/* The planner and `check_labels` read these. */
static const char *const others[] = {"op", "params", "inputs", "steps", "keep", "labels", NULL};

const char *spec_field_name(size_t index)
{
    size_t other_count = COUNT_OF(others) - 1;
    return index < other_count ? others[index] : spec_settings[index - other_count].name;
}

bool spec_field_type(const char *name, enum param_type *type)
{
    for (const struct param *setting = spec_settings; setting->name; setting++) {
        *type = setting->type;
        if (strcmp(setting->name, name) == 0)
            return true;
    }
    *type = strcmp(name, "op") == 0 ? PARAM_TEXT : PARAM_OBJECT;
    return names_find(others, name) >= 0;
}

static enum status check_label(const char *key, const json_t *value, struct error *err)
{
    if (!*key || strlen(key) > SPEC_MAX_LABEL_KEY_BYTES || strchr(key, '='))
        return FAIL(err, WQ_INVALID, "the label name '%.64s' must have 1 to %d bytes and no '='",
                    key, SPEC_MAX_LABEL_KEY_BYTES);
    if (!json_is_string(value))
        return FAIL(err, WQ_INVALID, "the label '%s' must be a string, not %s", key,
                    json_kind(value));
    if (json_string_length(value) > SPEC_MAX_LABEL_VALUE_BYTES)
        return FAIL(err, WQ_INVALID, "the label '%s' has %zu bytes; at most %d are allowed", key,
                    json_string_length(value), SPEC_MAX_LABEL_VALUE_BYTES);
    return WQ_OK;
}

static enum status check_labels(json_t *labels, struct error *err)
{
    if (!json_is_object(labels))
        return FAIL(err, WQ_INVALID, "'labels' must be an object, not %s", json_kind(labels));
    if (json_object_size(labels) > SPEC_MAX_LABELS)
        return FAIL(err, WQ_INVALID, "the job has %zu labels; at most %d are allowed",
                    json_object_size(labels), SPEC_MAX_LABELS);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (labels, key, value)
        TRY(error_under(check_label(key, value, err), err, key));
    return WQ_OK;
}

static enum status place_user_code(struct job_spec *spec, struct error *err)
{
    struct plan *plan = &spec->plan;
    for (const struct plan_step *step = plan->steps; step < plan->steps + plan->step_count; step++)
        if (spec->gpus > 1 && step->op->user_code && step->layout.split == SPLIT_NONE)
            return FAIL_AT(err, "gpus",
                           "op cuda runs on one GPU, unless 'split' names the arrays whose rows "
                           "are independent%s%s",
                           *step->name ? "; it is missing from the step " : "", step->name);
    if (plan->compile_only) {
        spec->gpus = plan->members = 1;
        return WQ_OK;
    }
    if (spec->backend == BACKEND_CPU)
        return FAIL_AT(err, "backend",
                       "op cuda needs a GPU; the cpu back end can only compile it, with "
                       "\"compile_only\": true");
    spec->backend = BACKEND_CUDA;
    return WQ_OK;
}

enum status spec_from_json(json_t *request, const struct catalogue *catalogue,
                           struct job_spec *spec, struct error *err)
{
    if (!json_is_object(request))
        return FAIL(err, WQ_INVALID, "a job is a JSON object, not %s", json_kind(request));
    TRY(params_parse(spec_settings, "field", others, request, spec, err));

    json_t *labels = json_member(request, "labels");
    spec->labels = labels ? json_incref(labels) : json_object();
    TRY(error_under(check_labels(spec->labels, err), err, "labels"));

    for (const struct op *const *op = catalogue->ops; *op; op++)
        if (strcmp((*op)->name, json_text_at(request, "op")) == 0)
            spec->op = (*op)->name;
    spec->plan.members = (int)spec->gpus;
    TRY(plan_build(request, catalogue, &spec->plan, err));
    return spec->plan.user_code ? place_user_code(spec, err) : WQ_OK;
}

enum status spec_refuse_syntax(const json_error_t *problem, struct error *err)
{
    if (json_error_code(problem) == json_error_stack_overflow)
        return FAIL(
            err, WQ_TOO_LARGE,
            "the JSON passes the limit of %d on the depth of nesting, at line %d, column %d",
            JSON_PARSER_MAX_DEPTH, problem->line, problem->column);
    /* Python's json module writes these bare. */
    bool special = json_error_code(problem) == json_error_numeric_overflow ||
                   strstr(problem->text, "'NaN'") || strstr(problem->text, "'Infinity'") ||
                   strstr(problem->text, "'-'");
    return FAIL(
        err, WQ_MALFORMED, "the body is not valid JSON in UTF-8: %s, at line %d, column %d%s",
        problem->text, problem->line, problem->column,
        special ? "; NaN, Infinity, -Infinity and integers above 2^63 - 1 go in quotes" : "");
}

enum status spec_load(const char *text, size_t length, json_t **request, struct error *err)
{
    /* RFC 8259 lets a parser ignore it. */
    size_t skip = length >= 3 ? (size_t)(text_skip_mark(text) - text) : 0;
    json_error_t problem;
    *request = json_loadb(text + skip, length - skip, SPEC_JSON_FLAGS, &problem);
    return *request ? WQ_OK : spec_refuse_syntax(&problem, err);
}

enum status spec_parse(const char *text, size_t length, const struct catalogue *catalogue,
                       struct job_spec *spec, struct error *err)
{
    json_t *request = NULL;
    TRY(spec_load(text, length, &request, err));
    enum status status = spec_from_json(request, catalogue, spec, err);
    json_decref(request);
    return status;
}

void spec_release(struct job_spec *spec)
{
    json_decref(spec->labels);
    plan_release(&spec->plan);
    *spec = (struct job_spec){0};
}
