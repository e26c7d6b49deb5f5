/* A task's loads and saves: small ones in the device's queue, and the rest by the mover. */
#ifndef WARPQ_WORKER_EXECUTOR_TRAFFIC_H
#define WARPQ_WORKER_EXECUTOR_TRAFFIC_H

#include "worker/executor/runner.h"

/* The parcel has all but its errand and its `io`. The load is complete, for whatever is queued
 * later, once its count is zero. */
enum status traffic_load(struct runner *runner, struct task *task, size_t array,
                         struct parcel parcel, struct error *err);

/* The same, but for `after` too: it follows all that is queued. It goes to every output that keeps
 * the array, and to its file if it is spilled. */
enum status traffic_save(struct runner *runner, struct task *task, size_t array,
                         struct parcel parcel, struct error *err);

/* Saves this member's rows of an array that lies on the device at once. */
enum status traffic_save_rows(struct runner *runner, struct task *task, size_t array,
                              struct error *err);

/* Until the count is zero. */
enum status traffic_await(struct runner *runner, struct task *task, const byte_count *count,
                          struct error *err);

/* For the closer, once the task's mark is reached: takes small outputs from its tray. */
void traffic_empty_tray(struct task *task);

#endif
