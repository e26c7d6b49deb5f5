/* The planner's work for a step whose op takes a graph. */
#ifndef WARPQ_PROTO_PLAN_GRAPH_H
#define WARPQ_PROTO_PLAN_GRAPH_H

#include "proto/planner.h"

/* Before `lay_out`: gives the step the graph that its one input means, in that input's place. */
enum status plan_graph_resolve(struct plan *plan, const struct catalogue *catalogue, json_t *input,
                               struct plan_step *step, struct error *err);

/* After it: finds the source, and makes the parts that it listed the step's inputs. An error's
 * pointer is relative to the step. */
enum status plan_graph_complete(struct plan *plan, const struct catalogue *catalogue,
                                struct plan_step *step, struct error *err);

#endif
