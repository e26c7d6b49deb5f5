/* A value as it is typed: JSON, or less where that leaves no doubt. Lists need no brackets, and
 * words no quotes. Whether the result suits its place is for the daemon to say. */
#ifndef WARPQ_CLIENT_RUN_VALUE_H
#define WARPQ_CLIENT_RUN_VALUE_H

#include "proto/json.h"
#include "proto/params.h"

/* Up to the first comma that is in no brackets or quotes. */
size_t value_item_length(const char *text);

/* `name` is for errors. The caller releases `*value`. */
enum status value_parse(const char *name, const char *text, enum param_type type, json_t **value,
                        struct error *err);
enum status value_parse_input(const char *name, const char *text, json_t **value,
                              struct error *err);

/* A file's text as a string, without a byte-order mark. "-" is the standard input. */
enum status value_load_text(const char *path, json_t **text, struct error *err);

#endif
