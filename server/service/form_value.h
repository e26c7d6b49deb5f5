/* Reads one field of a form as a value of the type that its place in the job has. */
#ifndef WARPQ_SERVER_SERVICE_FORM_VALUE_H
#define WARPQ_SERVER_SERVICE_FORM_VALUE_H

#include "proto/params.h"
#include "server/service/spool.h"

/* Gives a field that is a file its text too. That comes out of `*budget_bytes`. It blocks. */
enum status form_value_load(struct field *field, uint64_t *budget_bytes, struct error *err);

/* The field has its text. A string is taken as it stands, and all else is JSON. */
enum status form_value_parse(const struct field *field, enum param_type type, json_t **value,
                             struct error *err);

#endif
