/* The files that one submission names. Each is looked at once, off the loop and off the store's
 * thread. One that workers cannot read in place is converted, into an array that lasts until the
 * last job that reads it has ended. */
#ifndef WARPQ_SERVER_SERVICE_PATH_INPUTS_H
#define WARPQ_SERVER_SERVICE_PATH_INPUTS_H

#include "server/service/service.h"
#include "server/store/data_table.h"

/* It starts zeroed. */
struct path_inputs {
    json_t *bindings;        /* See `references`. */
    struct data_rows copies; /* Each of those that is stored has its `seq` set. */
};

/* This blocks. Bad content is no error here: it is kept in the binding, for the plan to meet. */
enum status path_inputs_examine(struct path_inputs *inputs, const struct service *service,
                                const char *path, struct error *err);

/* In a store call: stores the copies; and once the jobs are in, removes those that none needs. */
enum status path_inputs_store(struct path_inputs *inputs, struct database *database,
                              const struct asker *asker, struct error *err);
enum status path_inputs_prune(struct path_inputs *inputs, struct database *database,
                              struct error *err);

/* Removes the files of the copies that are not stored, which is all unless `committed`. */
void path_inputs_release(struct path_inputs *inputs, const struct service *service, bool committed);

#endif
