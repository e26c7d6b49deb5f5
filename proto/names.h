/* Looks a user's word up in a list, and on a miss says what they probably meant.
 * Every list ends with NULL. */
#ifndef WARPQ_PROTO_NAMES_H
#define WARPQ_PROTO_NAMES_H

#include <jansson.h>

#include "proto/error.h"

#define NAME_SIZE 64

/* Refuses a name that is not a C identifier, or is too long. */
enum status name_check(const char *what, const char *name, struct error *err);

/* -1 if it is not there. */
int names_find(const char *const *names, const char *word);

/* `what` names the kind of word in the error: "op", "parameter". */
enum status names_pick(const char *const *names, const char *what, const char *word, int *index,
                       struct error *err);

/* Refuses anything but an object whose keys are all among `names`. */
enum status names_check_keys(const char *const *names, const char *what, json_t *object,
                             struct error *err);

#endif
