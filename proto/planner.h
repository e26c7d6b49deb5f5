/* Turns the `op` or `steps` of a request, its inputs and its `keep` into a plan. */
#ifndef WARPQ_PROTO_PLANNER_H
#define WARPQ_PROTO_PLANNER_H

#include <jansson.h>

#include "proto/plan.h"
#include "proto/reference.h"

/* What a request may refer to. */
struct catalogue {
    const struct op *const *ops; /* Ends with NULL; holds `fill`, `cast` and `reduce`. */

    /* `array` has its `reference`, and is taken to be stored. This fills in the rest. */
    enum status (*find)(void *context, struct reference, struct plan_array *array, struct error *);

    /* `graph` has its `reference`. This fills in its id and facts, and any vertices it knows. */
    enum status (*find_graph)(void *context, struct reference, struct plan_graph *graph,
                              struct error *);

    /* For a label that is not among the graph's `indices`. NULL if those are all there is to know.
     */
    enum status (*find_vertex)(void *context, const struct plan_graph *, const char *label,
                               bool *found, uint64_t *index, struct error *);
    void *context;
};

enum status op_find(const char *name, const struct op *const *ops, const struct op **op,
                    struct error *err);

/* Of one of a job's `steps`; the first is also for a job that has none. */
enum status step_find_op(const json_t *step, const struct op *const *ops, const struct op **op,
                         struct error *err);
enum status step_find_name(const json_t *step, size_t index, char name[NAME_SIZE],
                           struct error *err);

/* `plan` starts zeroed, but for `members`. The caller releases it, after an error too. */
enum status plan_build(json_t *request, const struct catalogue *catalogue, struct plan *plan,
                       struct error *err);

#endif
