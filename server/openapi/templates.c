#include "server/openapi/templates.h"

#include <assert.h>
#include <stdlib.h>

#include "kernels/ops.h"
#include "kernels/ops/cuda/spec.h"
#include "proto/spec.h"
#include "server/core/seat.h"
#include "server/formats/job_list.h"
#include "server/http/query.h"
#include "server/service/repeat.h"
#include "server/web/files.h"

static const struct {
    const char *name;
    json_int_t value;
} limits[] = {
    {"default_limit", QUERY_DEFAULT_LIMIT},
    {"max_cuda_args", USER_MAX_ARGS},
    {"max_cuda_constants", USER_MAX_CONSTANTS},
    {"max_cuda_options", USER_MAX_OPTIONS},
    {"max_dims", SHAPE_MAX_DIMS},
    {"max_elements", SHAPE_MAX_ELEMENTS},
    {"max_filter_labels", FILTER_MAX_LABELS},
    {"max_key", REPEAT_MAX_KEY_BYTES},
    {"max_label_key", SPEC_MAX_LABEL_KEY_BYTES},
    {"max_label_value", SPEC_MAX_LABEL_VALUE_BYTES},
    {"max_labels", SPEC_MAX_LABELS},
    {"max_limit", QUERY_MAX_LIMIT},
    {"max_list_jobs", JOB_LIST_MAX_JOBS},
    {"max_name", NAME_SIZE - 1},
    {"max_outputs", OP_MAX_OUTPUTS},
    {"max_registers", THREAD_MAX_REGISTERS},
    {"max_steps", PLAN_MAX_STEPS},
    {"max_threads", BLOCK_MAX_THREADS},
    {"max_top", EXPORT_MAX_TOP},
    {"max_user_name", USER_NAME_SIZE - 1},
    {"max_wait_s", QUERY_MAX_WAIT_S},
};

static const char *const status_codes[] = {
#define X(name, code, http) code,
    STATUS_LIST(X)
#undef X
        NULL};

static const struct {
    const char *name;
    const char *const *words;
} lists[] = {
    {"dtypes", dtype_names},         {"error_codes", &status_codes[WQ_OK + 1]},
    {"job_states", job_state_names}, {"on_mismatch", on_mismatch_names},
    {"roles", role_names},
};

json_t *component_reference(const char *section, const char *name)
{
    return json_pack("{s:o}", "$ref", json_sprintf("#/components/%s/%s", section, name));
}

json_t *json_of_names(const char *const *names)
{
    json_t *list = json_array();
    for (; *names; names++)
        json_array_append_new(list, json_string(*names));
    return list;
}

static json_t *fill_in(json_t *json, const json_t *facts)
{
    const char *text = json_string_value(json);
    json_t *fact = text && *text == '@' ? json_object_get(facts, text + 1) : NULL;
    if (fact)
        return fill_in(fact, facts);
    json_t *filled = json_copy(json);
    for (size_t i = 0; i < json_array_size(json); i++)
        json_array_set_new(filled, i, fill_in(json_array_get(json, i), facts));
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach (json, key, member)
        json_object_set_new(filled, key, fill_in(member, facts));
    return filled;
}

static json_t *parse(const char *file)
{
    json_t *json = json_loads(web_file_text("spec", file), JSON_REJECT_DUPLICATES, NULL);
    assert(json);
    return json;
}

json_t *template_load(const char *file, const json_t *facts)
{
    json_t *json = parse(file);
    json_t *filled = fill_in(json, facts);
    json_decref(json);
    return filled;
}

static json_t *arch_pattern(void)
{
    struct text text;
    FILE *out = text_open(&text);
    for (const struct arch *arch = arch_table; arch->name; arch++)
        fprintf(out, "%s%s", arch == arch_table ? "" : "|", arch->name);
    char *names = text_take(&text);
    json_t *pattern = json_sprintf("^(%s)[af]?$", names);
    free(names);
    return pattern;
}

static json_t *worker_states(void)
{
    json_t *states = json_array();
    for (size_t i = 0; i < COUNT_OF(seat_state_names); i++)
        json_array_append_new(states, json_string(seat_state_names[i]));
    return states;
}

static void add_ops(json_t *facts)
{
    json_t *names = json_array();
    json_t *examples = json_object();
    for (const struct op *const *op = op_table; *op; op++) {
        json_array_append_new(names, json_string((*op)->name));
        json_object_set_new(examples, (*op)->name,
                            json_pack("{s:o}", "value", json_loads((*op)->example, 0, NULL)));
    }
    json_object_set_new(facts, "op_names", names);
    json_object_set_new(facts, "op_examples", examples);
}

json_t *template_facts(void)
{
    json_t *facts = parse("shared.json");
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        json_object_set_new(facts, limits[i].name, json_integer(limits[i].value));
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        json_object_set_new(facts, lists[i].name, json_of_names(lists[i].words));
    json_object_set_new(facts, "version", json_string(WARPQ_VERSION));
    json_object_set_new(facts, "arch_pattern", arch_pattern());
    json_object_set_new(facts, "worker_states", worker_states());
    add_ops(facts);
    return facts;
}
