/* What every reader of a file format is given. */
#ifndef WARPQ_SERVER_FORMATS_READER_H
#define WARPQ_SERVER_FORMATS_READER_H

#include <jansson.h>

#include "proto/graph.h"
#include "server/formats/import_options.h"
#include "server/formats/sink.h"
#include "server/formats/source.h"

struct reading {
    struct source source; /* At its start. */
    struct sink sink;
    const struct import_options *options;
    json_t *warnings; /* A list of strings, to append to. */

    /* It has vertices if the reader has stored a graph in the sink's file, and no array. */
    struct graph_facts graph;
};

/* Bad content is WQ_INVALID. */
enum status image_read_png(struct reading *reading, struct error *err);
enum status image_read_jpeg(struct reading *reading, struct error *err);
enum status image_read_netpbm(struct reading *reading, struct error *err);

/* Whether a file that begins with this text, which ends in NUL, is for `image_read_netpbm`. */
bool image_is_netpbm(const char *head, size_t size);

/* This one takes any other text: a table, an edge list or a Matrix Market file. */
enum status table_read(struct reading *reading, struct error *err);

#endif
