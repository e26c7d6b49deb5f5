#include "client/run/compose.h"

#include <stdlib.h>
#include <string.h>

#include "client/run/includes.h"
#include "client/run/value.h"
#include "client/upload.h"
#include "kernels/ops.h"
#include "proto/base.h"
#include "proto/spec.h"

const char *const attachment_options[] = {UPLOAD_OPTIONS, NULL};

struct composer {
    const struct recipe *recipe;
    json_t *texts;
    struct composition *made;
    enum form_round round;
    bool *placed;
};

/* A field with this trial's value. */
struct setting {
    const struct field *field;
    const char *name, *value;
    bool varies;
};

/* Each of these sets `*placed` if the setting is one of its kind. */
typedef enum status (*place_fn)(struct composer *, struct setting, bool *placed, struct error *);

static enum status text_of(struct composer *composer, struct setting setting, const char **text,
                           struct error *err)
{
    *text = setting.value;
    if (*setting.value != '@')
        return WQ_OK;
    json_t *loaded = json_object_get(composer->texts, setting.value);
    if (!loaded) {
        TRY(value_load_text(setting.value + 1, &loaded, err));
        json_object_set_new_nocheck(composer->texts, setting.value, loaded);
    }
    *text = json_string_value(loaded);
    return WQ_OK;
}

/* Whatever else stands there gives way to an object. */
static json_t *object_at(json_t *parent, const char *key)
{
    if (!json_is_object(json_object_get(parent, key)))
        json_object_set_new_nocheck(parent, key, json_object());
    return json_object_get(parent, key);
}

static enum status put(struct composer *composer, json_t *object, const char *key,
                       struct setting setting, enum param_type type, struct error *err)
{
    const char *text = NULL;
    json_t *value = NULL;
    TRY(text_of(composer, setting, &text, err));
    enum status status = value_parse(setting.name, text, type, &value, err);
    if (status == WQ_OK && json_object_set(object, key, value) != 0)
        status = FAIL(err, WQ_INVALID, "the name '%.64s' is not text in UTF-8", setting.name);
    json_decref(value);
    return status;
}

static enum status place_in_job(struct composer *composer, struct setting setting, bool *placed,
                                struct error *err)
{
    static const char prefix[] = "labels.";
    json_t *job = composer->made->job;
    enum param_type type = PARAM_TEXT;
    bool is_label = strncmp(setting.name, prefix, strlen(prefix)) == 0;
    *placed = is_label || spec_field_type(setting.name, &type);
    if (is_label)
        return put(composer, object_at(job, "labels"), setting.name + strlen(prefix), setting, type,
                   err);
    type = strcmp(setting.name, "keep") == 0 ? PARAM_LIST : type;
    return *placed ? put(composer, job, setting.name, setting, type, err) : WQ_OK;
}

/* `path` leads into a parameter that is an object. Headers' names have dots of their own, and a
 * macro's value is text whatever it looks like. */
static enum status put_within(struct composer *composer, json_t *object, const char *param,
                              const char *path, struct setting setting, struct error *err)
{
    if (strcmp(param, "headers") == 0 || strcmp(param, "defines") == 0)
        return put(composer, object, path, setting, PARAM_TEXT, err);
    for (const char *dot = NULL; (dot = strchr(path, '.')); path = dot + 1) {
        char *key = text_format("%.*s", (int)(dot - path), path);
        object = object_at(object, key);
        free(key);
    }
    return put(composer, object, path, setting, strcmp(path, "shape") ? PARAM_ANY : PARAM_SHAPE,
               err);
}

static enum status put_param(struct composer *composer, struct form_place place, const char *path,
                             struct setting setting, struct error *err)
{
    const char *name = place.param->name;
    json_t *params = object_at(place.step->json, "params");
    if (path && place.param->type != PARAM_OBJECT)
        return FAIL(err, WQ_INVALID, "'%s' is no object, so there is no '%.64s'", name,
                    setting.name);
    if (path)
        return put_within(composer, object_at(params, name), name, path, setting, err);
    return put(composer, params, name, setting, form_place_type(place, setting.value), err);
}

/* The parameter's name ends at one of the dots, or with the field's. */
static enum status place_param(struct composer *composer, struct setting setting, bool *placed,
                               struct error *err)
{
    struct form_place places[PLAN_MAX_STEPS];
    size_t count = 0;
    const char *end = setting.name;
    while (*end && count == 0) {
        end += 1 + strcspn(end + 1, ".");
        char *head = text_format("%.*s", (int)(end - setting.name), setting.name);
        count = form_steps_find_every(&composer->made->steps, head, composer->round, places);
        free(head);
    }
    *placed = count > 0;
    for (size_t i = 0; i < count; i++)
        TRY(put_param(composer, places[i], *end ? end + 1 : NULL, setting, err));
    return WQ_OK;
}

static enum status attach(struct composition *made, struct setting setting, bool is_graph,
                          json_t **input, struct error *err)
{
    struct part part = {.name = setting.name};
    TRY(upload_check_file(setting.value + 1, &part, err));
    *input = json_pack("{s:o}", "file", json_lossy_string(setting.value + 1));
    *APPEND(made->attachments, made->attachment_count) = (struct attachment){
        .field = setting.field,
        .path = setting.value + 1,
        .part = part,
        .input = json_incref(*input),
        .is_graph = is_graph,
        .varies = setting.varies,
    };
    return WQ_OK;
}

static enum status place_input(struct composer *composer, struct setting setting, bool *placed,
                               struct error *err)
{
    struct form_place places[PLAN_MAX_STEPS];
    size_t count = form_steps_find(&composer->made->steps, setting.name, composer->round, places);
    /* A user's kernel takes any name, so a misspelt parameter would pass for an input. */
    *placed = count > 0 && (*setting.value == '@' || form_place_is_used(places[0]));
    if (!*placed)
        return WQ_OK;
    json_t *input = NULL;
    enum status status =
        *setting.value == '@'
            ? attach(composer->made, setting, places[0].step->op->takes_graph, &input, err)
            : value_parse_input(setting.name, setting.value, &input, err);
    for (size_t i = 0; i < count && status == WQ_OK; i++)
        json_object_set_nocheck(object_at(places[i].step->json, "inputs"), places[i].name, input);
    json_decref(input);
    return status;
}

static enum status place_option(struct composer *composer, struct setting setting, bool *placed,
                                struct error *err)
{
    const char *dot = strrchr(setting.name, '.');
    int option = dot ? names_find(attachment_options, dot + 1) : -1;
    for (size_t i = 0; option >= 0 && i < composer->made->attachment_count; i++) {
        struct attachment *file = &composer->made->attachments[i];
        size_t length = strlen(file->field->name);
        if (setting.name + length == dot && strncmp(setting.name, file->field->name, length) == 0) {
            *placed = true;
            file->varies |= setting.varies;
            return text_of(composer, setting, &file->options[option], err);
        }
    }
    return WQ_OK;
}

static enum status refuse(struct composer *composer, struct setting setting, bool *placed,
                          struct error *err)
{
    const struct composition *made = composer->made;
    *placed = false;
    if (names_find(attachment_options, setting.name) >= 0 && made->attachment_count > 0)
        return FAIL(err, WQ_INVALID, "the job has no '%s'; for the file, write %.64s.%s=%.64s",
                    setting.name, made->attachments[0].field->name, setting.name, setting.value);
    struct form_place places[PLAN_MAX_STEPS];
    bool could_be_input = form_steps_find(&made->steps, setting.name, FORM_INPUTS_OF_ANY, places);
    enum status status = form_steps_refuse(&made->steps, setting.name, err);
    struct error cause = *err;
    if (status != WQ_OK && !could_be_input)
        return status;
    return FAIL(err, WQ_INVALID, "no argument of the kernel is called '%.64s'%s%.400s",
                setting.name, status == WQ_OK ? "" : ", so it is an ",
                status == WQ_OK ? "" : cause.message);
}

static struct setting setting_of(const struct composer *composer, size_t index)
{
    const struct field *field = &composer->recipe->fields[index];
    const char *value = composer->made->values[index];
    return (struct setting){field, field->name, value,
                            field->varies || strcmp(value, field->values[0]) != 0};
}

static enum status place_all(struct composer *composer, place_fn place, struct error *err)
{
    for (size_t i = 0; i < composer->recipe->field_count; i++)
        if (!composer->placed[i])
            TRY(place(composer, setting_of(composer, i), &composer->placed[i], err));
    return WQ_OK;
}

static enum status add_headers(const struct composer *composer, json_t *params, struct error *err)
{
    const json_t *source = json_object_get(params, "source");
    const char *value = NULL;
    json_t *text = NULL;
    json_object_foreach (composer->texts, value, text) {
        if (!json_equal(text, source))
            continue;
        TRY(includes_gather(value + 1, json_string_value(text), object_at(params, "headers"), err));
        if (json_object_size(json_object_get(params, "headers")) == 0)
            json_object_del(params, "headers");
    }
    return WQ_OK;
}

/* A parameter that names its step wins over one that does not. Inputs follow a form's rules. */
static enum status fill(struct composer *composer, struct error *err)
{
    static const enum form_round rounds[] = {FORM_PARAMS_OF_ANY, FORM_PARAMS_OF_ONE,
                                             FORM_INPUTS_OF_ONE, FORM_INPUTS_OF_ANY};
    struct form_steps *steps = &composer->made->steps;
    TRY(place_all(composer, place_in_job, err));
    if (!json_member(composer->made->job, "op") && !json_member(composer->made->job, "steps"))
        return FAIL(err, WQ_INVALID, "the job has neither 'op' nor 'steps'");
    TRY(form_steps_list(composer->made->job, op_table, steps, err));
    for (size_t i = 0; i < COUNT_OF(rounds); i++) {
        composer->round = rounds[i];
        TRY(place_all(composer, rounds[i] <= FORM_PARAMS_OF_ANY ? place_param : place_input, err));
    }
    TRY(place_all(composer, place_option, err));
    TRY(place_all(composer, refuse, err));
    for (size_t i = 0; i < steps->count; i++)
        if (steps->items[i].op->user_code)
            TRY(add_headers(composer, json_member(steps->items[i].json, "params"), err));
    return WQ_OK;
}

enum status compose(struct trial trial, json_t *texts, struct composition *made, struct error *err)
{
    size_t count = trial.recipe->field_count;
    made->job = json_deep_copy(trial_base(trial));
    made->values = alloc_zeroed(count + 1, sizeof *made->values);
    for (size_t i = 0; i < count; i++)
        made->values[i] = trial_value(trial, &trial.recipe->fields[i]);
    struct composer composer = {trial.recipe, texts, made,
                                .placed = alloc_zeroed(count + 1, sizeof *composer.placed)};
    enum status status = fill(&composer, err);
    free(composer.placed);
    return status;
}

void composition_release(struct composition *made)
{
    for (char **value = made->values; value && *value; value++)
        free(*value);
    free(made->values);
    for (size_t i = 0; i < made->attachment_count; i++)
        json_decref(made->attachments[i].input);
    free(made->attachments);
    json_decref(made->job);
}

void composition_detach(struct composition *made, const struct attachment *attachment)
{
    for (size_t i = 0; i < made->steps.count; i++) {
        json_t *inputs = json_member(made->steps.items[i].json, "inputs");
        const char *name = NULL;
        json_t *input = NULL;
        void *next = NULL;
        json_object_foreach_safe (inputs, next, name, input)
            if (input == attachment->input)
                json_object_del(inputs, name);
    }
}

void composition_label(struct composition *made, const char *key, const char *value)
{
    json_t *labels = json_member(made->job, "labels");
    if (!labels || (json_is_object(labels) && !json_member(labels, key)))
        json_object_set_new(object_at(made->job, "labels"), key, json_string(value));
}
