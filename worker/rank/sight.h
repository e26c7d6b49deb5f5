/* How a rank's tasks reach the daemon's files: in its folder, or else by HTTP. The daemon decides,
 * by whether the rank can quote the mark that it left in the folder when it started. */
#ifndef WARPQ_WORKER_RANK_SIGHT_H
#define WARPQ_WORKER_RANK_SIGHT_H

#include <jansson.h>

#include "worker/options.h"

/* `access` is the content of worker.json. */

/* Before each hello: puts the mark in the rank's identity, if the folder is there to be used. */
void sight_describe(const struct worker_options *options, const json_t *access, json_t *identity);

/* Adds to a task's head where its files are. */
void sight_direct(const struct worker_options *options, const json_t *access, json_t *head);

#endif
