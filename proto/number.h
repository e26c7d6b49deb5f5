/* A number as a user wrote it, kept exact until we know which type it must take. */
#ifndef WARPQ_PROTO_NUMBER_H
#define WARPQ_PROTO_NUMBER_H

#include "proto/dtype.h"
#include "proto/error.h"

struct json_t;

struct number {
    enum dtype_kind kind;
    union scalar value;
};

/* Takes JSON's numbers and booleans, and the strings that spell what JSON cannot: "NaN",
 * "Infinity", "-Infinity" and integers above 2^63 - 1. */
enum status number_from_json(const struct json_t *json, struct number *number, struct error *err);

/* Floats round. A fraction for an integer type, or anything out of range, is refused. */
enum status number_fit(struct number number, enum dtype dtype, union scalar *out,
                       struct error *err);

#endif
