/* What the user asked for beside a file. */
#ifndef WARPQ_SERVER_FORMATS_IMPORT_OPTIONS_H
#define WARPQ_SERVER_FORMATS_IMPORT_OPTIONS_H

#include "proto/dtype.h"
#include "proto/error.h"

enum import_as { AS_ANY, AS_ARRAY, AS_GRAPH };

/* All zeros ask for nothing. */
struct import_options {
    bool has_dtype;
    enum dtype dtype;
    const char *columns; /* Names or numbers with commas between them, or NULL. */
    enum import_as as;
    bool has_directed;
    bool directed;

    /* The rest is not the user's. A file that passes either of these is WQ_TOO_LARGE, and 0 stands
     * for SINK_MAX_BYTES and SOURCE_MAX_BYTES. A .npy that needs no conversion meets neither. */
    uint64_t max_bytes;          /* Of the array or graph that it becomes. */
    uint64_t max_unpacked_bytes; /* Of a gzip file's content. */
    bool max_is_quota;           /* Passing `max_bytes` is then WQ_QUOTA. */

    /* If set, the text was written from a job's edges: that many cells a line, with
     * tabs between them. Nothing about it is then guessed. */
    size_t listed_width;
};

static inline bool import_is_undirected(const struct import_options *options)
{
    return options->has_directed && !options->directed;
}

/* Each refuses the options that do not go with such a file. `what` is as in "the file is ...". */
enum status import_check_array(const struct import_options *options, const char *what,
                               struct error *err);
enum status import_check_graph(const struct import_options *options, const char *what,
                               struct error *err);

#endif
