/* Makes a download from a stored array, a piece at a time. It blocks, so it runs off the loop. */
#ifndef WARPQ_SERVER_FORMATS_EXPORT_H
#define WARPQ_SERVER_FORMATS_EXPORT_H

#include <stdio.h>

#include "server/formats/open_array.h"

/* One download. */
struct export_run {
    struct open_array array;
    FILE *out;
    void *state; /* What its format keeps between pieces; NULL at first. */
};

/* A format divides its work into units, and prints them in order, a run at a time. */
struct export_format {
    const char *name;
    const char *media_type;
    bool units_are_bytes; /* So its length is known, and any range of it can be served. */
    uint64_t piece_units; /* About a megabyte of text. */
    uint64_t (*count_units)(const struct shape *shape);
    enum status (*print)(struct export_run *run, struct range units, struct error *err);

    /* These two may be NULL. */
    enum status (*check)(const struct shape *shape, struct error *err);
    void (*free_state)(void *state);
};

extern const struct export_format export_csv, export_png;

/* NULL gives the default. */
enum status export_find(const char *name, const struct export_format **format, struct error *err);

/* Refuses an array that the format cannot hold. It does not block. */
enum status export_check(const struct export_format *format, const struct shape *shape,
                         struct error *err);

#endif
