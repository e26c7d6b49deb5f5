/* Typed settings as table rows. One parser validates them all into plain structs. */
#ifndef WARPQ_PROTO_PARAMS_H
#define WARPQ_PROTO_PARAMS_H

#include <stddef.h>

#include "proto/error.h"

struct json_t;

#define PARAMS_MAX 32

enum param_type {
    PARAM_INT,    /* int64_t, from `min` to `max` */
    PARAM_REAL,   /* double, from `min` to `max` */
    PARAM_REALS,  /* double[count], each from `min` to `max` */
    PARAM_NUMBER, /* struct number, for a value that will take an array's type */
    PARAM_BOOL,   /* bool */
    PARAM_CHOICE, /* An enum: the index in `choices`. */
    PARAM_SHAPE,  /* The extents of a struct shape. */

    /* These are borrowed from the JSON that was parsed, and so can have no fallback. */
    PARAM_TEXT,   /* const char * */
    PARAM_OBJECT, /* json_t * */
    PARAM_LIST,   /* json_t * */
    PARAM_ANY,    /* json_t *, for the op to look into */
};

/* A table ends with an empty row. */
struct param {
    const char *name;
    enum param_type type;
    bool optional; /* If it is absent, its target is left alone. */
    size_t offset;
    const char *fallback; /* JSON. One that has none and is not optional is required. */
    double min, max;
    size_t count;
    const char *const *choices;
    const char *help;
};

static inline bool param_is_required(const struct param *param)
{
    return !param->fallback && !param->optional;
}

/* NULL if it has none. The caller releases it. */
struct json_t *param_fallback(const struct param *param);

/* `object` may be NULL. `what` names a row in errors. Keys that are neither in the table nor among
 * `others` (a list that ends with NULL, or NULL) are refused. */
enum status params_parse(const struct param *table, const char *what, const char *const *others,
                         struct json_t *object, void *out, struct error *err);

/* A list for people and programs to read. */
struct json_t *params_describe(const struct param *table);

#endif
