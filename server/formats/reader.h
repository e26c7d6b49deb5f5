/* What every reader of a file format is given. */
#ifndef WARPQ_SERVER_FORMATS_READER_H
#define WARPQ_SERVER_FORMATS_READER_H

#include <jansson.h>

#include "server/formats/sink.h"
#include "server/formats/source.h"

enum import_as { AS_ANY, AS_ARRAY, AS_GRAPH };

/* What the user asked for beside the file. All zeros ask for nothing. */
struct import_options {
    bool has_dtype;
    enum dtype dtype;
    const char *columns; /* Names or numbers with commas between them, or NULL. */
    enum import_as as;
    bool has_directed;
    bool directed;
};

struct reading {
    struct source source; /* At its start. */
    struct sink sink;
    const struct import_options *options;
    json_t *warnings; /* A list of strings, to append to. */
};

/* Bad content is WQ_INVALID. */
enum status image_read_png(struct reading *reading, struct error *err);
enum status image_read_jpeg(struct reading *reading, struct error *err);
enum status image_read_netpbm(struct reading *reading, struct error *err);

/* Whether a file that begins with this text, which ends in NUL, is for `image_read_netpbm`. */
bool image_is_netpbm(const char *head, size_t size);

/* This one takes any other text: a table, or a Matrix Market file. */
enum status table_read(struct reading *reading, struct error *err);

#endif
