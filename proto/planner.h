/* Turns the `op` or `steps` of a request, its inputs and its `keep` into a plan. */
#ifndef WARPQ_PROTO_PLANNER_H
#define WARPQ_PROTO_PLANNER_H

#include <jansson.h>

#include "proto/plan.h"

/* An input that lies outside the request. */
struct reference {
    enum reference_kind { REFERENCE_DATA, REFERENCE_JOB, REFERENCE_PATH } kind;
    const char *name;   /* The id or the path. */
    const char *output; /* Of a job; NULL if the request leaves it out. */

    /* How a path is read. `columns` is NULL, text, a number, or a list of those. */
    bool has_dtype;
    enum dtype dtype;
    const json_t *columns;
};

/* Of an input that has a "path". The reference points into it. */
enum status reference_from_path(const json_t *input, struct reference *reference,
                                struct error *err);

/* Its name, and how it is read if the request says. Stored jobs hold this. The caller frees it. */
char *reference_key(struct reference reference);

/* What a request may refer to. */
struct catalogue {
    const struct op *const *ops; /* Ends with NULL; holds `fill` and `cast`. */

    /* `array` has its `reference`, and is taken to be stored. This fills in the rest. */
    enum status (*find)(void *context, struct reference, struct plan_array *array, struct error *);
    void *context;
};

/* `plan` starts zeroed, but for `spread`. The caller releases it, after an error too. */
enum status plan_build(json_t *request, const struct catalogue *catalogue, struct plan *plan,
                       struct error *err);

#endif
