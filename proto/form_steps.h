/* Finds the parameters or inputs that a form's field names: [STEP.][params.|inputs.]NAME. A job
 * without `steps` counts as one step. */
#ifndef WARPQ_PROTO_FORM_STEPS_H
#define WARPQ_PROTO_FORM_STEPS_H

#include "proto/plan.h"
#include "proto/reference.h"

struct form_steps {
    struct form_step {
        json_t *json;
        const struct op *op;
        char name[NAME_SIZE];
    } items[PLAN_MAX_STEPS];
    size_t count;
    bool listed; /* They are the job's `steps`. */
};

/* What a user's kernel takes as inputs follows from its parameters, and a field that names no step
 * fills what those that do have left. So fields are placed in this order. */
enum form_round {
    FORM_PARAMS_OF_ONE,
    FORM_PARAMS_OF_ANY,
    FORM_INPUTS_OF_ONE,
    FORM_INPUTS_OF_ANY,
    FORM_ROUND_COUNT
};

struct form_place {
    const struct form_step *step;
    const char *group;         /* "params" or "inputs". */
    const char *name;          /* Within the field's. */
    const struct param *param; /* NULL for an input. */
};

/* They point into `request`. */
enum status form_steps_list(json_t *request, const struct op *const *ops, struct form_steps *steps,
                            struct error *err);

/* Returns how many there are. A field that names no step is for each step that takes it and does
 * not have it yet. If all have it, the places are theirs, for the caller to refuse. */
size_t form_steps_find(const struct form_steps *steps, const char *field, enum form_round round,
                       struct form_place places[PLAN_MAX_STEPS]);

/* The same, but also in the steps that have it. */
size_t form_steps_find_every(const struct form_steps *steps, const char *field,
                             enum form_round round, struct form_place places[PLAN_MAX_STEPS]);

/* How `text` is to be read for that parameter. */
enum param_type form_place_type(struct form_place place, const char *text);

/* False for an input that the parameters of a user's kernel do not mention. */
bool form_place_is_used(struct form_place place);

/* For a field that has no place. */
enum status form_steps_refuse(const struct form_steps *steps, const char *field, struct error *err);

/* `error_under` for a step. */
enum status form_steps_under(enum status status, const struct form_steps *steps,
                             const struct form_step *step, struct error *err);

#endif
