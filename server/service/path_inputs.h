/* The files that one submission names; edges that it lists count as a file. Each is read once for
 * each set of options, off the loop and off the store's thread. One that workers cannot read in
 * place is converted, into a copy that lasts until the last job that reads it has ended, or while
 * it is the graph of an output. */
#ifndef WARPQ_SERVER_SERVICE_PATH_INPUTS_H
#define WARPQ_SERVER_SERVICE_PATH_INPUTS_H

#include "proto/planner.h"
#include "server/service/known_graphs.h"
#include "server/service/service.h"
#include "server/store/data_table.h"

/* It starts zeroed, and must not move. */
struct path_inputs {
    json_t *bindings; /* See `references`. */
    struct data_rows copies;

    /* The ids of graphs that earlier submissions made from the same files. */
    struct data_rows reused;
    bool is_stale; /* One of those has gone. Forget it, and bind again. */

    json_t *claimed; /* By stamp, the bindings of the graph files that it has converted. */
    char *awaited;   /* The stamp of one that another submission is converting. */
};

/* Adds the file's binding to a job's `files`. This blocks. Bad content is no error here: it is kept
 * in the binding, for the plan to meet. WQ_UNAVAILABLE if it has set `awaited`. */
enum status path_inputs_bind(struct path_inputs *inputs, const struct asker *asker,
                             int64_t quota_bytes, struct reference reference, json_t *files,
                             struct error *err);

/* On the loop: wakes the waiter once it is worth binding again. What is bound so far is kept. */
void path_inputs_await(struct path_inputs *inputs, struct graph_waiter *waiter);
void path_inputs_forget_stale(struct path_inputs *inputs);

/* All that was said of a job's files, as a JSON list that the caller frees; or NULL. */
char *path_inputs_warnings(json_t *files);

/* In a store call: sets `is_stale`. */
enum status path_inputs_check(struct path_inputs *inputs, struct database *database,
                              const struct asker *asker, struct error *err);

/* In a store call: stores the copies; and once the jobs are in, removes those that none needs. */
enum status path_inputs_store(struct path_inputs *inputs, struct database *database,
                              const struct asker *asker, struct error *err);
enum status path_inputs_prune(struct path_inputs *inputs, struct database *database,
                              struct error *err);

/* Removes the files of the copies that are not stored, which is all unless `committed`. */
void path_inputs_release(struct path_inputs *inputs, const struct service *service, bool committed);

#endif
