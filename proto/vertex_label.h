/* How a request names a vertex. */
#ifndef WARPQ_PROTO_VERTEX_LABEL_H
#define WARPQ_PROTO_VERTEX_LABEL_H

#include <jansson.h>

#include "proto/error.h"

/* A string or a whole number, as a graph's file would spell it. The caller frees `*label`. */
enum status vertex_label_from_json(const json_t *json, char **label, struct error *err);

#endif
