/* How a batch's trials came out: the fastest first, and then those that went wrong. */
#ifndef WARPQ_CLIENT_RUN_STANDINGS_H
#define WARPQ_CLIENT_RUN_STANDINGS_H

#include <stdio.h>

#include "client/run/trial.h"

struct standings {
    struct standing *items;
    size_t count;
    size_t failure_count;
};

/* `job` is NULL for a trial that was refused. `problem` is NULL, or that refusal, or why its files
 * were not written. Takes over `files`. */
void standings_add(struct standings *standings, struct trial trial, const json_t *job,
                   json_t *files, const struct error *problem);

void standings_print(struct standings *standings, FILE *out);
void standings_print_json(struct standings *standings, const char *batch, FILE *out);
void standings_release(struct standings *standings);

#endif
