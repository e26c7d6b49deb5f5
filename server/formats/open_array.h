/* A stored array, open for reading. Reads block, so they run off the loop. */
#ifndef WARPQ_SERVER_FORMATS_OPEN_ARRAY_H
#define WARPQ_SERVER_FORMATS_OPEN_ARRAY_H

#include "server/formats/open_graph.h"

struct open_array {
    struct shape shape;
    void *bytes; /* If it is small. */
    int fd;      /* Else its file; -1 if there is none. */

    struct open_graph *graph; /* Whose vertices label it, or NULL. */
    bool is_graph;            /* There is no array, only `graph`. */
};

void open_array_release(struct open_array *array);

/* Copies a run of elements, as they are stored. */
enum status open_array_read(const struct open_array *array, struct range elements, void *to,
                            struct error *err);

#endif
