/* Makes a download from a stored array, a piece at a time. It blocks, so it runs off the loop. */
#ifndef WARPQ_SERVER_FORMATS_EXPORT_H
#define WARPQ_SERVER_FORMATS_EXPORT_H

#include <stdio.h>

#include "proto/shape.h"

/* A stored array, open for reading. */
struct open_array {
    struct shape shape;
    void *bytes; /* If it is small. */
    int fd;      /* Else its file; -1 if there is none. */
};

void open_array_release(struct open_array *array);

/* A format divides its text into units, and can print any run of them. */
struct export_format {
    const char *name;
    const char *media_type;
    bool units_are_bytes; /* So its length is known, and ranges of it can be served. */
    uint64_t piece_units; /* About a megabyte of text. */
    uint64_t (*count_units)(const struct shape *shape);
    enum status (*print)(const struct open_array *array, struct range units, FILE *out,
                         struct error *err);
};

/* NULL gives the default. */
enum status export_find(const char *name, const struct export_format **format, struct error *err);

#endif
