/* Calls of ops and of collectives, measured. Whether a collective takes place depends only on the
 * itinerary, so the members of a gang never disagree. */
#ifndef WARPQ_WORKER_EXECUTOR_CALLS_H
#define WARPQ_WORKER_EXECUTOR_CALLS_H

#include "worker/executor/runner.h"

/* It has all but the arrays and the run of units. */
struct op_call call_for_step(const struct runner *runner, const struct task *task,
                             const struct plan_step *step);

/* `metered` has its step, its cost, and its role if any. A step's first call is the one to replay.
 */
enum status call_op(struct task *task, enum status (*run)(const struct op_call *, struct error *),
                    const struct op_call *call, struct metered_call metered, bool is_first,
                    struct error *err);

/* Member m has the bytes `parts[m]` of `memory`; afterwards all have all. The task has its turn. */
enum status call_gather(struct runner *runner, struct task *task, const struct plan_step *step,
                        char *memory, const struct range *parts, struct error *err);

/* Each member has `part_bytes` of `memory`, in their order; afterwards all have all. */
enum status call_gather_parts(struct runner *runner, struct task *task,
                              const struct plan_step *step, char *memory, uint64_t part_bytes,
                              struct error *err);

/* See `exchange` in comm.h. The task has its turn. */
enum status call_exchange(struct runner *runner, struct task *task, const struct plan_step *step,
                          const struct letter *out, const struct letter *in, uint64_t most_bytes,
                          struct error *err);

/* For a step that reads other members' rows of its first `inputs` from their source: waits until
 * all have written their own. */
enum status call_await_spills(struct runner *runner, struct task *task,
                              const struct plan_step *step, size_t inputs, struct error *err);

/* Brings in the inputs from `first` on that do not stream. Each member reads only its own rows; of
 * those that the step needs whole, it gets the rest from the others. */
enum status call_complete_inputs(struct runner *runner, struct task *task,
                                 const struct plan_step *step, size_t first, struct error *err);

#endif
