/* What a recipe says of one of its trials. */
#ifndef WARPQ_CLIENT_RUN_TRIAL_H
#define WARPQ_CLIENT_RUN_TRIAL_H

#include "client/run/recipe.h"

struct trial {
    const struct recipe *recipe;
    size_t index;
};

const json_t *trial_base(struct trial trial);

/* The caller frees each of the following. */

/* With every {NAME} of a field replaced by that trial's value, or its file's stem. NAME is the
 * field's name, or what follows the last dot in it. */
char *trial_path(struct trial trial, const char *pattern);

/* That field's value in that trial. It may be code, so only fields that vary are filled in. */
char *trial_value(struct trial trial, const struct field *field);

/* What sets a trial apart: by name, to read, and fit for a file's name. */
json_t *trial_case(struct trial trial);
char *trial_title(struct trial trial);
char *trial_stem(struct trial trial);

#endif
