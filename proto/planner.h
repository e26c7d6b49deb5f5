/* Turns the `op` or `steps` of a request, its inputs and its `keep` into a plan. */
#ifndef WARPQ_PROTO_PLANNER_H
#define WARPQ_PROTO_PLANNER_H

#include <jansson.h>

#include "proto/plan.h"

/* What a request may refer to. */
struct catalogue {
    const struct op *const *ops; /* Ends with NULL; holds `fill` and `cast`. */

    /* Fills in the shape of the stored array `id`, and its bytes if it is small. */
    enum status (*find)(void *context, const char *id, struct plan_array *array, struct error *err);
    void *context;
};

/* `plan` starts zeroed. The caller releases it, after an error too. */
enum status plan_build(json_t *request, const struct catalogue *catalogue, struct plan *plan,
                       struct error *err);

#endif
