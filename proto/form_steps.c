#include "proto/form_steps.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/json.h"
#include "proto/spec.h"

enum form_group { FORM_PARAMS, FORM_INPUTS };

static const char *const groups[] = {[FORM_PARAMS] = "params", [FORM_INPUTS] = "inputs"};

/* A field's name, taken apart. */
struct address {
    const struct form_step *step; /* NULL for any. */
    const char *group;            /* One of `groups`, or NULL for either. */
    const char *name;
};

struct choices {
    const char **items;
    size_t count;
};

static void list_name(struct choices *list, const char *name)
{
    for (size_t i = 0; name && i < list->count; i++)
        if (strcmp(list->items[i], name) == 0)
            return;
    *APPEND(list->items, list->count) = name;
}

/* Frees the list. */
static enum status pick_from(struct choices *list, const char *what, const char *word, int *index,
                             struct error *err)
{
    list_name(list, NULL);
    enum status status = names_pick(list->items, what, word, index, err);
    free(list->items);
    return status;
}

enum status form_steps_under(enum status status, const struct form_steps *steps,
                             const struct form_step *step, struct error *err)
{
    if (!steps->listed)
        return status;
    return error_under(error_under_index(status, err, (size_t)(step - steps->items)), err, "steps");
}

enum status form_steps_list(json_t *request, const struct op *const *ops, struct form_steps *steps,
                            struct error *err)
{
    const json_t *list = json_member(request, "steps");
    steps->listed = list != NULL;
    steps->count = list ? json_array_size(list) : 1;
    if (!list && !json_member(request, "op"))
        return FAIL_AT(err, "op", "a form needs the field 'op', 'steps' or 'job'");
    if (steps->count < 1 || steps->count > PLAN_MAX_STEPS)
        return FAIL_AT(err, "steps", "'steps' must be a list of 1 to %d steps", PLAN_MAX_STEPS);
    for (size_t i = 0; i < steps->count; i++) {
        struct form_step *step = &steps->items[i];
        step->json = list ? json_array_get(list, i) : request;
        TRY(form_steps_under(step_find_op(step->json, ops, &step->op, err), steps, step, err));
        if (list)
            TRY(form_steps_under(step_find_name(step->json, i, step->name, err), steps, step, err));
    }
    return WQ_OK;
}

static bool skip_prefix(const char **text, const char *prefix)
{
    size_t length = strlen(prefix);
    bool found = strncmp(*text, prefix, length) == 0 && (*text)[length] == '.';
    *text += found ? length + 1 : 0;
    return found;
}

static struct address address_of(const struct form_steps *steps, const char *field)
{
    struct address address = {.name = field};
    for (size_t i = 0; steps->listed && i < steps->count && !address.step; i++)
        if (skip_prefix(&address.name, steps->items[i].name))
            address.step = &steps->items[i];
    for (size_t i = 0; i < COUNT_OF(groups) && !address.group; i++)
        if (skip_prefix(&address.name, groups[i]))
            address.group = groups[i];
    return address;
}

static const struct param *param_called(const struct op *op, const char *name)
{
    for (const struct param *param = op->params; param->name; param++)
        if (strcmp(param->name, name) == 0)
            return param;
    return NULL;
}

/* Whether a string in `json` is the array's name, or a size such as "$name.size". */
static bool mentions(json_t *json, const char *name)
{
    const char *text = json_string_value(json);
    if (text)
        return *text++ == '$' ? skip_prefix(&text, name) : strcmp(text - 1, name) == 0;
    for (size_t i = 0; i < json_array_size(json); i++)
        if (mentions(json_array_get(json, i), name))
            return true;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (json, key, value)
        if (mentions(value, name))
            return true;
    return false;
}

/* A user's kernel takes inputs of any name. Among several steps, its parameters must show that it
 * means to. */
static bool takes_input(const struct form_steps *steps, const struct form_step *step,
                        struct address address)
{
    if (!step->op->user_code)
        return names_find(step->op->inputs, address.name) >= 0;
    if (strchr(address.name, '.'))
        return false;
    json_t *params = json_member(step->json, "params");
    return address.step || steps->count == 1 ||
           (mentions(params, address.name) &&
            !json_member(json_member(params, "outputs"), address.name));
}

/* Adds the places that lack the field, or those that have it, to the `count` that there are. */
static size_t find(const struct form_steps *steps, const char *field, enum form_round round,
                   bool lacking, struct form_place *places, size_t count)
{
    struct address address = address_of(steps, field);
    enum form_group group = round <= FORM_PARAMS_OF_ANY ? FORM_PARAMS : FORM_INPUTS;
    bool is_of_one = round == FORM_PARAMS_OF_ONE || round == FORM_INPUTS_OF_ONE;
    if ((address.group && address.group != groups[group]) || is_of_one != (address.step != NULL))
        return count;
    for (const struct form_step *step = steps->items; step < steps->items + steps->count; step++) {
        const struct param *param =
            group == FORM_PARAMS ? param_called(step->op, address.name) : NULL;
        bool takes = group == FORM_PARAMS ? param != NULL : takes_input(steps, step, address);
        bool lacks = !json_member(json_member(step->json, groups[group]), address.name);
        if (takes && lacks == lacking && (!address.step || address.step == step))
            places[count++] = (struct form_place){step, groups[group], address.name, param};
    }
    return count;
}

size_t form_steps_find(const struct form_steps *steps, const char *field, enum form_round round,
                       struct form_place places[PLAN_MAX_STEPS])
{
    size_t count = find(steps, field, round, true, places, 0);
    return count > 0 ? count : find(steps, field, round, false, places, 0);
}

size_t form_steps_find_every(const struct form_steps *steps, const char *field,
                             enum form_round round, struct form_place places[PLAN_MAX_STEPS])
{
    return find(steps, field, round, false, places, find(steps, field, round, true, places, 0));
}

/* A vertex may be called 1.50 or true, which would not survive being read as JSON. */
enum param_type form_place_type(struct form_place place, const char *text)
{
    bool is_label = place.step->op->takes_graph && place.param->type == PARAM_ANY;
    return is_label && text && *text != '"' ? PARAM_TEXT : place.param->type;
}

bool form_place_is_used(struct form_place place)
{
    return !place.step->op->user_code ||
           mentions(json_member(place.step->json, "params"), place.name);
}

static void list_known(struct choices *known, const struct op *op, struct address address)
{
    if (address.group != groups[FORM_PARAMS])
        for (const char *const *input = op->inputs; *input; input++)
            list_name(known, *input);
    if (address.group != groups[FORM_INPUTS])
        for (const struct param *param = op->params; param->name; param++)
            list_name(known, param->name);
}

enum status form_steps_refuse(const struct form_steps *steps, const char *field, struct error *err)
{
    struct address address = address_of(steps, field);
    struct choices known = {0};
    for (const struct form_step *step = steps->items; step < steps->items + steps->count; step++)
        if (!address.step || address.step == step)
            list_known(&known, step->op, address);
    for (size_t i = 0; address.name == field && spec_field_name(i); i++)
        list_name(&known, spec_field_name(i));
    const char *what = address.group == groups[FORM_PARAMS]   ? "parameter"
                       : address.group == groups[FORM_INPUTS] ? "input"
                                                              : "field";
    int index = 0;
    enum status status =
        error_under(pick_from(&known, what, address.name, &index, err), err, address.name);
    return address.group ? error_under(status, err, address.group) : status;
}
