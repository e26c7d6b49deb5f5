/* The words of `warpq run`, as the set of jobs that they stand for. Each job is a "trial": one
 * choice among the values of every field. Trials are numbered with the last field turning fastest.
 */
#ifndef WARPQ_CLIENT_RUN_RECIPE_H
#define WARPQ_CLIENT_RUN_RECIPE_H

#include "proto/flags.h"
#include "proto/json.h"

enum { RECIPE_MAX_TRIALS = 100000 };

struct field {
    char *name;
    char **values; /* As typed. That of a file is "@PATH". */
    size_t count;
    bool varies; /* It is swept, or a pattern, though it may have only one value. */
    bool is_swept;
};

struct recipe {
    json_t *bases; /* The jobs to which the fields add: one, or those of a file's list. */
    bool is_listed;
    struct field *fields;
    size_t field_count;
    size_t trial_count;
    bool is_batch; /* Something varies. */
};

/* `recipe` starts zeroed. The caller releases it, after an error too. */
enum status recipe_read(struct recipe *recipe, struct flag_list words, struct flag_list sweeps,
                        struct error *err);
void recipe_release(struct recipe *recipe);

#endif
