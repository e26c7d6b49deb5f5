/* warpq's conventions on top of jansson. */
#ifndef WARPQ_PROTO_JSON_H
#define WARPQ_PROTO_JSON_H

#include <jansson.h>
#include <stdint.h>

#include "proto/error.h"

/* A member that is null counts as absent. */
json_t *json_member(const json_t *object, const char *key);

/* For messages between our own programs: "" or 0 where the member is absent. */
const char *json_text_at(const json_t *object, const char *key);
double json_number_at(const json_t *object, const char *key);
int64_t json_integer_at(const json_t *object, const char *key);

/* "a list", "a string": for error messages. */
const char *json_kind(const json_t *value);

/* A figure that was not measured is NaN in C and null in JSON. */
json_t *json_measured(double value);
json_t *json_measured_count(double value);

/* Compact text, which the caller frees. Takes over `value`. Reals keep nine digits, which suits
 * measurements; the elements of arrays never pass through here. */
char *json_take_text(json_t *value);

/* For text that is printed for every job, where building a tree would cost more than the job. Each
 * prints `before`, then what `json_take_text` makes of the like-named function above or below. */
void json_print_measured(FILE *out, const char *before, double value);
void json_print_measured_count(FILE *out, const char *before, double value);
void json_print_lossy_string(FILE *out, const char *before, const char *text); /* Null for NULL. */

/* Takes over `value`. */
void json_print(FILE *out, const char *before, json_t *value);

/* {"code", "message"}, and back. */
json_t *error_to_json(const struct error *err);
void error_from_json(const json_t *value, struct error *err);

/* The same with "field", as the API refuses a request. */
json_t *refusal_to_json(const struct error *err);

/* Text that may have been cut short, or may quote bytes that are not UTF-8. */
json_t *json_lossy_string(const char *text);

#endif
