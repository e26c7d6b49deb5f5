#include "proto/params.h"

#include <assert.h>
#include <math.h>

#include "proto/json.h"
#include "proto/names.h"
#include "proto/number.h"
#include "proto/values.h"

static enum status check_range(const struct param *param, const json_t *json, struct error *err)
{
    if (!json_is_number(json))
        return FAIL(err, WQ_INVALID, "'%s' must be a number, not %s", param->name, json_kind(json));
    double value = json_number_value(json);
    if (value < param->min || value > param->max)
        return FAIL(err, WQ_INVALID, "'%s' is %.15g; it must be from %.15g to %.15g", param->name,
                    value, param->min, param->max);
    return WQ_OK;
}

static enum status parse_int(const struct param *param, const json_t *json, void *out,
                             struct error *err)
{
    TRY(check_range(param, json, err));
    double value = json_number_value(json);
    if (value != rint(value))
        return FAIL(err, WQ_INVALID, "'%s' is %.15g; it must be a whole number", param->name,
                    value);
    *(int64_t *)out = (int64_t)value;
    return WQ_OK;
}

static enum status parse_real(const struct param *param, const json_t *json, void *out,
                              struct error *err)
{
    *(double *)out = json_number_value(json);
    return check_range(param, json, err);
}

static enum status parse_reals(const struct param *param, const json_t *json, void *out,
                               struct error *err)
{
    if (!json_is_array(json))
        return FAIL(err, WQ_INVALID, "'%s' must be a list of %zu numbers, not %s", param->name,
                    param->count, json_kind(json));
    if (json_array_size(json) != param->count)
        return FAIL(err, WQ_INVALID, "'%s' must be a list of %zu numbers, not of %zu", param->name,
                    param->count, json_array_size(json));
    for (size_t i = 0; i < param->count; i++) {
        enum status status = parse_real(param, json_array_get(json, i), (double *)out + i, err);
        TRY(error_under_index(status, err, i));
    }
    return WQ_OK;
}

static enum status parse_number(const struct param *param, const json_t *json, void *out,
                                struct error *err)
{
    (void)param;
    return number_from_json(json, out, err);
}

static enum status parse_bool(const struct param *param, const json_t *json, void *out,
                              struct error *err)
{
    if (!json_is_boolean(json))
        return FAIL(err, WQ_INVALID, "'%s' must be true or false, not %s", param->name,
                    json_kind(json));
    *(bool *)out = json_is_true(json);
    return WQ_OK;
}

static enum status parse_choice(const struct param *param, const json_t *json, void *out,
                                struct error *err)
{
    if (!json_is_string(json))
        return FAIL(err, WQ_INVALID, "'%s' must be a string such as \"%s\", not %s", param->name,
                    param->choices[0], json_kind(json));
    return names_pick(param->choices, param->name, json_string_value(json), out, err);
}

static enum status parse_shape(const struct param *param, const json_t *json, void *out,
                               struct error *err)
{
    (void)param;
    return dims_from_json(json, out, err);
}

static enum status parse_text(const struct param *param, const json_t *json, void *out,
                              struct error *err)
{
    if (!json_is_string(json))
        return FAIL(err, WQ_INVALID, "'%s' must be a string, not %s", param->name, json_kind(json));
    *(const char **)out = json_string_value(json);
    return WQ_OK;
}

static enum status parse_json(const struct param *param, const json_t *json, void *out,
                              struct error *err)
{
    if (param->type == PARAM_OBJECT && !json_is_object(json))
        return FAIL(err, WQ_INVALID, "'%s' must be an object, not %s", param->name,
                    json_kind(json));
    if (param->type == PARAM_LIST && !json_is_array(json))
        return FAIL(err, WQ_INVALID, "'%s' must be a list, not %s", param->name, json_kind(json));
    *(const json_t **)out = json;
    return WQ_OK;
}

static const struct {
    const char *name;
    enum status (*parse)(const struct param *, const json_t *, void *, struct error *);
} types[] = {
    [PARAM_INT] = {"integer", parse_int},      [PARAM_REAL] = {"number", parse_real},
    [PARAM_NUMBER] = {"number", parse_number}, [PARAM_BOOL] = {"boolean", parse_bool},
    [PARAM_CHOICE] = {"string", parse_choice}, [PARAM_SHAPE] = {"shape", parse_shape},
    [PARAM_TEXT] = {"string", parse_text},     [PARAM_OBJECT] = {"object", parse_json},
    [PARAM_LIST] = {"list", parse_json},       [PARAM_ANY] = {"any", parse_json},
    [PARAM_REALS] = {"list", parse_reals},
};

json_t *param_fallback(const struct param *param)
{
    return param->fallback ? json_loads(param->fallback, JSON_DECODE_ANY, NULL) : NULL;
}

static enum status parse_one(const struct param *param, const char *what, json_t *given, void *out,
                             struct error *err)
{
    json_t *json = given ? json_incref(given) : param_fallback(param);
    if (!json && param->optional)
        return WQ_OK;
    if (!json)
        return FAIL(err, WQ_INVALID, "the %s '%s' is required", what, param->name);
    enum status status = types[param->type].parse(param, json, (char *)out + param->offset, err);
    json_decref(json);
    return status;
}

static enum status check_keys(const struct param *table, const char *what,
                              const char *const *others, json_t *object, struct error *err)
{
    const char *names[PARAMS_MAX + 1] = {0};
    size_t count = 0;
    for (; others && *others; others++) {
        assert(count < PARAMS_MAX);
        names[count++] = *others;
    }
    for (; table->name; table++) {
        assert(count < PARAMS_MAX);
        names[count++] = table->name;
    }
    return names_check_keys(names, what, object, err);
}

enum status params_parse(const struct param *table, const char *what, const char *const *others,
                         json_t *object, void *out, struct error *err)
{
    if (object)
        TRY(check_keys(table, what, others, object, err));
    for (const struct param *param = table; param->name; param++) {
        /* Null is refused, not taken as absent: it is what JavaScript makes of NaN. */
        json_t *given = json_object_get(object, param->name);
        TRY(error_under(parse_one(param, what, given, out, err), err, param->name));
    }
    return WQ_OK;
}

static json_t *describe_one(const struct param *param)
{
    json_t *row = json_pack("{s:s, s:s, s:b, s:o*, s:s}", "name", param->name, "type",
                            types[param->type].name, "required", param_is_required(param),
                            "default", param_fallback(param), "help", param->help);
    if (param->choices) {
        json_t *choices = json_array();
        for (const char *const *choice = param->choices; *choice; choice++)
            json_array_append_new(choices, json_string(*choice));
        json_object_set_new(row, "choices", choices);
    }
    return row;
}

json_t *params_describe(const struct param *table)
{
    json_t *rows = json_array();
    for (; table->name; table++)
        json_array_append_new(rows, describe_one(table));
    return rows;
}
