/* A stored graph's file: a page with its facts, the parts, and then the labels. All is
 * little-endian.
 *
 * The labels begin with a uint64 key for each vertex, in ascending order. A number is its own key,
 * with the top bit flipped if `signed_labels`. A name's key is its hash above its index, and the
 * keys are then followed by a uint64 for where each name begins, one for where all end, and the
 * names, each with a NUL. An index counts the vertices in the labels' order. The reads block. */
#ifndef WARPQ_PROTO_GRAPH_FILE_H
#define WARPQ_PROTO_GRAPH_FILE_H

#include <jansson.h>

#include "proto/graph.h"

#define GRAPH_MAX_NAME_BYTES 4096
#define GRAPH_MAX_NUMBER_BYTES 21 /* As text, with its NUL. */
#define GRAPH_SIGN_BIT ((uint64_t)1 << 63)

json_t *graph_facts_to_json(const struct graph_facts *facts);
enum status graph_facts_from_json(const json_t *json, struct graph_facts *facts, struct error *err);

/* For whoever finds the file. Our programs take the facts from the database, whose version stands
 * for that of the whole folder. */
enum status graph_facts_write(int fd, const struct graph_facts *facts, struct error *err);

struct graph_label_offsets {
    uint64_t keys, name_starts, names;
    uint64_t end; /* Of the file. */
};

struct graph_label_offsets graph_label_offsets(const struct graph_facts *facts);
uint64_t graph_name_key(const char *name, uint64_t index);

/* `*index` means nothing unless `*found`. Numbers match by value, and names byte for byte. */
enum status graph_label_find(int fd, const struct graph_facts *facts, const char *text, bool *found,
                             uint64_t *index, struct error *err);

/* The labels of those indices, one after another and each with a NUL. The caller frees `*texts`,
 * after an error too, and keeps the range to some thousands. */
enum status graph_labels_read(int fd, const struct graph_facts *facts, struct range indices,
                              char **texts, struct error *err);

#endif
