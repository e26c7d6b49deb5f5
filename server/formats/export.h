/* Makes a download from a stored array or graph, a piece at a time. It blocks, so it runs off the
 * loop. */
#ifndef WARPQ_SERVER_FORMATS_EXPORT_H
#define WARPQ_SERVER_FORMATS_EXPORT_H

#include <stdio.h>

#include "server/formats/open_array.h"

#define EXPORT_MAX_TOP 1000000

/* One download. */
struct export_run {
    struct open_array array;
    uint64_t top;
    FILE *out;
    void *state;         /* What its format keeps between pieces; NULL at first. */
    uint64_t held_bytes; /* See export_memory.h. */
};

/* A format divides its work into units, and prints them in order, a run at a time. */
struct export_format {
    const char *name;
    const char *media_type;
    bool units_are_bytes; /* So its length is known, and any range of it can be served. */
    uint64_t piece_units; /* About a megabyte of text. */
    uint64_t (*count_units)(const struct export_run *run);
    enum status (*print)(struct export_run *run, struct range units, struct error *err);

    /* These may be NULL. */
    enum status (*check)(const struct shape *shape, struct error *err);
    uint64_t (*state_bytes)(const struct open_array *array, uint64_t top);
    void (*free_state)(void *state);
};

extern const struct export_format export_csv, export_labelled_csv, export_png, export_top_json,
    export_top_csv, export_vertices, export_edges;

/* What a request asks for. All zeros ask for the default. */
struct export_wish {
    const struct export_format *format;
    uint64_t top;
};

/* `name` may be NULL. */
enum status export_wish_for(const char *name, uint64_t top, struct export_wish *wish,
                            struct error *err);

/* Refuses what cannot be had of this array, which need not be open yet. It does not block. */
enum status export_choose(struct export_wish wish, const struct open_array *array,
                          const struct export_format **format, struct error *err);

/* Frees what the format has kept, and gives its memory back. */
void export_end(const struct export_format *format, struct export_run *run);

/* A table of a vector's values, each after its vertex or else its index. */
void export_csv_header(struct export_run *run);
enum status export_csv_pair(struct export_run *run, uint64_t index, union scalar value,
                            struct error *err);

#endif
