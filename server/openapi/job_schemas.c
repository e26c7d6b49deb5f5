#include "server/openapi/job_schemas.h"

#include <ctype.h>
#include <float.h>
#include <math.h>

#include "kernels/ops.h"
#include "proto/base.h"
#include "proto/spec.h"
#include "server/openapi/templates.h"

static json_t *schema_named(const char *name)
{
    return component_reference("schemas", name);
}

static json_t *of_type(const char *type)
{
    return json_pack("{s:s}", "type", type);
}

static void set_bound(json_t *schema, const char *key, double bound)
{
    bool is_whole = bound == rint(bound) && fabs(bound) < 0x1p63;
    if (fabs(bound) < DBL_MAX)
        json_object_set_new(schema, key,
                            is_whole ? json_integer((json_int_t)bound) : json_real(bound));
}

static json_t *in_range(const char *type, const struct param *param)
{
    json_t *schema = of_type(type);
    set_bound(schema, "minimum", param->min);
    set_bound(schema, "maximum", param->max);
    return schema;
}

/* All that a graph op has to look into is a vertex's label. */
static json_t *values_of(const struct param *param, bool takes_graph)
{
    switch (param->type) {
    case PARAM_INT:
        return in_range("integer", param);
    case PARAM_REAL:
        return in_range("number", param);
    case PARAM_REALS:
        return json_pack("{s:s, s:o, s:i, s:i}", "type", "array", "items",
                         in_range("number", param), "minItems", (int)param->count, "maxItems",
                         (int)param->count);
    case PARAM_NUMBER:
        return schema_named("Number");
    case PARAM_BOOL:
        return of_type("boolean");
    case PARAM_CHOICE:
        return json_pack("{s:s, s:o}", "type", "string", "enum", json_of_names(param->choices));
    case PARAM_SHAPE:
        return schema_named("Shape");
    case PARAM_TEXT:
        return of_type("string");
    case PARAM_OBJECT:
        return of_type("object");
    case PARAM_LIST:
        return of_type("array");
    case PARAM_ANY:
        break;
    }
    return takes_graph ? schema_named("VertexLabel") : json_object();
}

/* A request has no members but those that are added to this. */
static json_t *closed_object(void)
{
    return json_pack("{s:s, s:[], s:{}, s:b}", "type", "object", "required", "properties",
                     "additionalProperties", false);
}

/* Takes over `schema`. */
static void add_member(json_t *object, const char *name, json_t *schema, bool is_required)
{
    json_object_set_new(json_object_get(object, "properties"), name, schema);
    if (is_required)
        json_array_append_new(json_object_get(object, "required"), json_string(name));
}

static void add_params(json_t *object, const struct param *table, bool takes_graph)
{
    for (const struct param *param = table; param->name; param++) {
        json_t *schema = values_of(param, takes_graph);
        json_object_update_new(schema, json_pack("{s:s*, s:o*}", "description", param->help,
                                                 "default", param_fallback(param)));
        add_member(object, param->name, schema, param_is_required(param));
    }
}

static void add_job_fields(json_t *object)
{
    add_params(object, spec_settings, false);
    add_member(object, "keep", schema_named("Keep"), false);
    add_member(object, "labels", schema_named("Labels"), false);
}

/* "WidestPathJob", of widest_path and "Job". */
static void name_part(const struct op *op, const char *part, char name[2 * NAME_SIZE])
{
    size_t length = 0;
    for (const char *at = op->name; *at; at++)
        if (*at != '_')
            name[length++] = (char)(at == op->name || at[-1] == '_' ? toupper(*at) : *at);
    text_copy(name + length, NAME_SIZE, part);
}

/* Takes over `schema`, and gives a reference to it. */
static json_t *publish(json_t *schemas, const struct op *op, const char *part, json_t *schema)
{
    char name[2 * NAME_SIZE];
    name_part(op, part, name);
    json_object_update_recursive(schema, json_object_get(schemas, name));
    json_object_set_new(schemas, name, schema);
    return schema_named(name);
}

static json_t *inputs_of(const struct op *op)
{
    if (op->user_code)
        return json_pack("{s:s, s:o, s:i, s:o}", "type", "object", "propertyNames",
                         schema_named("Name"), "maxProperties", OP_MAX_INPUTS,
                         "additionalProperties", schema_named("ArrayInput"));
    json_t *inputs = closed_object();
    for (const char *const *name = op->inputs; *name; name++)
        add_member(inputs, *name, schema_named(op->takes_graph ? "GraphInput" : "ArrayInput"),
                   true);
    return inputs;
}

/* What a step and a job have alike. */
static json_t *call_of(json_t *schemas, const struct op *op)
{
    json_t *params = closed_object();
    add_params(params, op->params, op->takes_graph);
    bool needs_params = op->user_code || json_array_size(json_object_get(params, "required")) > 0;
    json_t *call = closed_object();
    json_object_set_new(call, "description", json_string(op->summary));
    add_member(call, "op", json_pack("{s:s, s:s}", "type", "string", "const", op->name), true);
    add_member(call, "params", publish(schemas, op, "Params", params), needs_params);
    add_member(call, "inputs", publish(schemas, op, "Inputs", inputs_of(op)), op->inputs[0]);
    return call;
}

static json_t *add_choice_of_op(json_t *schemas, const char *name)
{
    json_t *choice = json_pack("{s:[], s:{s:s, s:{}}}", "oneOf", "discriminator", "propertyName",
                               "op", "mapping");
    json_object_set_new(schemas, name, choice);
    return choice;
}

/* Takes over `reference`. */
static void offer(json_t *choice, const struct op *op, json_t *reference)
{
    json_object_set(json_object_get(json_object_get(choice, "discriminator"), "mapping"), op->name,
                    json_object_get(reference, "$ref"));
    json_array_append_new(json_object_get(choice, "oneOf"), reference);
}

void job_schemas_add(json_t *schemas)
{
    json_t *jobs = add_choice_of_op(schemas, "OpJob");
    json_t *steps = add_choice_of_op(schemas, "Step");
    json_t *form = json_object_get(schemas, "JobForm");
    add_job_fields(json_object_get(schemas, "StepsJob"));
    add_params(form, spec_settings, false);
    for (const struct op *const *at = op_table; *at; at++) {
        const struct op *op = *at;
        json_t *job = call_of(schemas, op);
        json_t *step = json_deep_copy(job);
        add_member(step, "name", schema_named("Name"), false);
        offer(steps, op, publish(schemas, op, "Step", step));
        add_job_fields(job);
        json_object_set_new(job, "examples", json_pack("[o]", json_loads(op->example, 0, NULL)));
        offer(jobs, op, publish(schemas, op, "Job", job));
        for (const char *const *input = op->inputs; *input; input++)
            add_member(form, *input, schema_named("File"), false);
    }
}
