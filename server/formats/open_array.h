/* A stored array, open for reading. Reads block, so they run off the loop. */
#ifndef WARPQ_SERVER_FORMATS_OPEN_ARRAY_H
#define WARPQ_SERVER_FORMATS_OPEN_ARRAY_H

#include "proto/shape.h"

struct open_array {
    struct shape shape;
    void *bytes; /* If it is small. */
    int fd;      /* Else its file; -1 if there is none. */
};

void open_array_release(struct open_array *array);

/* Copies a run of elements, as they are stored. */
enum status open_array_read(const struct open_array *array, struct range elements, void *to,
                            struct error *err);

#endif
