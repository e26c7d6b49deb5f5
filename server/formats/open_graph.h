/* A stored graph, open for its labels to be printed. That blocks, so it runs off the loop. */
#ifndef WARPQ_SERVER_FORMATS_OPEN_GRAPH_H
#define WARPQ_SERVER_FORMATS_OPEN_GRAPH_H

#include <stdio.h>

#include "proto/graph_file.h"

struct open_graph {
    int fd; /* -1 until it is open. */
    struct graph_facts facts;

    /* The labels that were read last, and the first of them that has not been printed. */
    struct range read;
    char *texts;
    uint64_t next_index;
    const char *next_text;
};

struct open_graph *open_graph_new(void);
void open_graph_free(struct open_graph *graph); /* Takes NULL. */

/* It lasts until the next is read. That is fastest when the indices come in order. */
enum status open_graph_label(struct open_graph *graph, uint64_t index, const char **label,
                             struct error *err);

/* The same, printed as a string. */
enum status open_graph_print_json(struct open_graph *graph, uint64_t index, FILE *out,
                                  struct error *err);

/* As CSV that no spreadsheet takes for a formula. */
void open_graph_print_cell(const struct open_graph *graph, const char *label, FILE *out);

#endif
