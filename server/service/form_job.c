#include "server/service/form_job.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/ops.h"
#include "proto/base.h"
#include "proto/form_steps.h"
#include "proto/json.h"
#include "proto/spec.h"
#include "server/service/form_value.h"

struct builder {
    struct fields fields;
    struct form_job *job;
    uint64_t budget_bytes;
    struct form_steps steps;
    enum form_round round;
};

/* Each of these sets `*placed` if the field is one of its kind. */
typedef enum status (*place_fn)(struct builder *, struct field *, bool *placed, struct error *);

static enum status value_of(struct builder *builder, struct field *field, enum param_type type,
                            json_t **value, struct error *err)
{
    TRY(form_value_load(field, &builder->budget_bytes, err));
    return form_value_parse(field, type, value, err);
}

/* Sets `key` in `object`, or in its member `group` unless that is NULL. Takes over `value`. */
static enum status put(json_t *object, const char *group, const char *key, json_t *value,
                       struct error *err)
{
    if (group && !json_member(object, group))
        json_object_set_new(object, group, json_object());
    json_t *target = group ? json_member(object, group) : object;
    enum status status = WQ_OK;
    if (!json_is_object(target))
        status = FAIL(err, WQ_INVALID, "'%s' must be an object, not %s", group, json_kind(target));
    else if (json_member(target, key))
        status = FAIL_AT(err, key, "'%.64s' is given twice", key);
    else if (json_object_set(target, key, value) != 0)
        status = FAIL(err, WQ_INVALID, "the name '%.64s' is not text in UTF-8", key);
    json_decref(value);
    return group ? error_under(status, err, group) : status;
}

static enum status place_job(struct builder *builder, struct field *field, bool *placed,
                             struct error *err)
{
    *placed = strcmp(field->name, "job") == 0;
    if (!*placed)
        return WQ_OK;
    if (builder->job->request)
        return FAIL(err, WQ_INVALID, "'job' is given twice");
    TRY(form_value_load(field, &builder->budget_bytes, err));
    if (spec_load(field->text, field->text_bytes, &builder->job->request, err) != WQ_OK) {
        struct error cause = *err;
        return FAIL(err, cause.status, "in the field 'job', %.480s", cause.message);
    }
    if (!json_is_object(builder->job->request) && builder->fields.count > 1)
        return FAIL(err, WQ_INVALID, "'job' is %s; other fields can add only to one job, an object",
                    json_kind(builder->job->request));
    return WQ_OK;
}

static enum status place_job_field(struct builder *builder, struct field *field, bool *placed,
                                   struct error *err)
{
    enum param_type type = PARAM_TEXT;
    *placed = spec_field_type(field->name, &type);
    if (!*placed)
        return WQ_OK;
    json_t *value = NULL;
    TRY(error_under(value_of(builder, field, type, &value, err), err, field->name));
    return put(builder->job->request, NULL, field->name, value, err);
}

static enum status place_label(struct builder *builder, struct field *field, bool *placed,
                               struct error *err)
{
    static const char prefix[] = "labels.";
    *placed = strncmp(field->name, prefix, strlen(prefix)) == 0;
    if (!*placed)
        return WQ_OK;
    json_t *value = NULL;
    TRY(value_of(builder, field, PARAM_TEXT, &value, err));
    return put(builder->job->request, "labels", field->name + strlen(prefix), value, err);
}

/* "x.dtype" is an option of the file that is called "x" or "inputs.x", and so is "inputs.x.dtype".
 */
static struct field *file_called(struct fields fields, const char *name, size_t length)
{
    static const char prefix[] = "inputs.";
    size_t skip = strlen(prefix);
    if (length > skip && strncmp(name, prefix, skip) == 0)
        name += skip, length -= skip;
    for (struct field *field = fields.items; field < fields.items + fields.count; field++) {
        const char *bare = field->name + (strncmp(field->name, prefix, skip) == 0 ? skip : 0);
        if (field->file && strlen(bare) == length && strncmp(bare, name, length) == 0)
            return field;
    }
    return NULL;
}

static enum status place_option(struct builder *builder, struct field *field, bool *placed,
                                struct error *err)
{
    const char *dot = strrchr(field->name, '.');
    struct field *owner =
        dot && names_find(incoming_options, dot + 1) >= 0
            ? file_called(builder->fields, field->name, (size_t)(dot - field->name))
            : NULL;
    *placed = owner != NULL;
    if (!*placed)
        return WQ_OK;
    if (!builder->job->inputs[owner - builder->fields.items].json)
        return FAIL(err, WQ_INVALID, "'%.64s' is for an array, and the file '%.64s' is no input",
                    field->name, owner->name);
    TRY(form_value_load(field, &builder->budget_bytes, err));
    return *field->text ? incoming_set_option(&owner->file->options, dot + 1, field->text, err)
                        : WQ_OK;
}

static enum status under_place(enum status status, const struct builder *builder,
                               struct form_place place, struct error *err)
{
    error_under(error_under(status, err, place.name), err, place.group);
    return form_steps_under(status, &builder->steps, place.step, err);
}

static json_t *stand_in_for(struct builder *builder, const struct field *field,
                            struct form_place place)
{
    struct form_input *input = &builder->job->inputs[field - builder->fields.items];
    if (!input->json) {
        struct error located = {0};
        under_place(WQ_INVALID, builder, place, &located);
        text_copy(input->pointer, sizeof input->pointer, located.field);
        input->json = json_object();
        input->is_graph = place.step->op->takes_graph;
    }
    return json_incref(input->json);
}

static enum status value_for(struct builder *builder, struct field *field, struct form_place place,
                             json_t **value, struct error *err)
{
    if (place.param)
        return value_of(builder, field, form_place_type(place, field->text), value, err);
    if (field->file) {
        *value = stand_in_for(builder, field, place);
        return WQ_OK;
    }
    if (value_of(builder, field, PARAM_LIST, value, err) == WQ_OK)
        return WQ_OK;
    struct error cause = *err;
    return FAIL(err, cause.status, "%.380s; to send a file with curl, write -F %.64s=@PATH",
                cause.message, field->name);
}

/* A job of steps may have several places for one field. */
static enum status place_in_steps(struct builder *builder, struct field *field, bool *placed,
                                  struct error *err)
{
    struct form_place places[PLAN_MAX_STEPS];
    size_t count = form_steps_find(&builder->steps, field->name, builder->round, places);
    *placed = count > 0;
    for (const struct form_place *place = places; place < places + count; place++) {
        json_t *value = NULL;
        TRY(under_place(value_for(builder, field, *place, &value, err), builder, *place, err));
        TRY(form_steps_under(put(place->step->json, place->group, place->name, value, err),
                             &builder->steps, place->step, err));
    }
    return WQ_OK;
}

static enum status place_all(struct builder *builder, place_fn place, bool *placed,
                             struct error *err)
{
    for (size_t i = 0; i < builder->fields.count; i++)
        if (!placed[i])
            TRY(place(builder, &builder->fields.items[i], &placed[i], err));
    return WQ_OK;
}

/* An option always names its file, since a bare `dtype` may be an op's parameter. */
static enum status refuse_field(const struct builder *builder, const char *name, struct error *err)
{
    if (names_find(incoming_options, name) < 0)
        return form_steps_refuse(&builder->steps, name, err);
    const char *file = NULL;
    for (size_t i = 0; i < builder->fields.count; i++) {
        const struct form_input *input = &builder->job->inputs[i];
        if (input->json && (!file || (input->is_graph && strcmp(name, "directed") == 0)))
            file = builder->fields.items[i].name;
    }
    if (!file)
        return FAIL_AT(err, name,
                       "the job has no '%s', and the form has no input file to give it to; an "
                       "input written as JSON has its options inside it",
                       name);
    return FAIL_AT(err, name,
                   "the job has no '%s'; to give it to the file %.64s, call the field '%.64s.%s'",
                   name, file, file, name);
}

static enum status build(struct builder *builder, bool *placed, struct error *err)
{
    struct form_job *job = builder->job;
    TRY(place_all(builder, place_job, placed, err));
    if (!job->request)
        job->request = json_object();
    if (!json_is_object(job->request))
        return WQ_OK;
    TRY(place_all(builder, place_job_field, placed, err));
    TRY(form_steps_list(job->request, op_table, &builder->steps, err));
    TRY(place_all(builder, place_label, placed, err));
    for (builder->round = 0; builder->round < FORM_ROUND_COUNT; builder->round++)
        TRY(place_all(builder, place_in_steps, placed, err));
    TRY(place_all(builder, place_option, placed, err));
    for (size_t i = 0; i < builder->fields.count; i++)
        if (!placed[i])
            return refuse_field(builder, builder->fields.items[i].name, err);
    for (size_t i = 0; i < builder->fields.count; i++)
        if (job->inputs[i].is_graph && builder->fields.items[i].file->options.as == AS_ANY)
            builder->fields.items[i].file->options.as = AS_GRAPH;
    return WQ_OK;
}

enum status form_job_build(struct fields fields, struct form_job *job, struct error *err)
{
    *job = (struct form_job){.inputs = alloc_zeroed(fields.count, sizeof *job->inputs),
                             .field_count = fields.count};
    struct builder builder = {.fields = fields, .job = job, .budget_bytes = SPEC_MAX_BYTES};
    bool *placed = alloc_zeroed(fields.count, sizeof *placed);
    enum status status = build(&builder, placed, err);
    free(placed);
    return status;
}

void form_job_release(struct form_job *job)
{
    for (size_t i = 0; i < job->field_count; i++)
        json_decref(job->inputs[i].json);
    free(job->inputs);
    json_decref(job->request);
    *job = (struct form_job){0};
}
