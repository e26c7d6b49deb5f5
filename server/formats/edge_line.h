/* Reads one line of a text that lists edges. */
#ifndef WARPQ_SERVER_FORMATS_EDGE_LINE_H
#define WARPQ_SERVER_FORMATS_EDGE_LINE_H

#include "server/formats/edges.h"
#include "server/formats/table_mark.h"
#include "server/formats/text_cells.h"

enum { EDGE_SOURCE, EDGE_TARGET, EDGE_WEIGHT };

/* How the lines are written. */
struct edge_form {
    char delimiter;
    size_t width;
    uint64_t width_line; /* The one that others are measured against. */
    uint64_t data_line;  /* The first that may hold an edge. */
    size_t picks[3];     /* Columns from 0, by the names above. */
    uint64_t most_edges;
    char *header[3];  /* Its cells in those columns, or NULL. */
    bool is_numbered; /* So a label that is neither a number nor in quotes is a mistake. */
};

/* What can only be learnt by reading the lines in their order. */
struct edge_doubts {
    struct table_mark mark;
    struct tally missing, grouped, hidden_edges;

    /* The label that ended a reading of them as numbers, and whether others were numbers. */
    struct tally first_name;
    bool had_numbers;
};

/* One thread's. */
struct edge_taker {
    const struct edge_form *form;
    struct edges *edges;
    uint64_t next; /* Where an edge goes. The caller has made room for it, and for its names. */
    struct edge_notes notes;
    struct cells cells;

    /* Without them, a line that would add to them fails, and numbers have this decimal mark, or
     * none for 0. */
    struct edge_doubts *doubts;
    char mark;
};

/* An edge's line leaves its cells in the taker, which may then take them. */
enum status edge_split_line(struct edge_taker *taker, struct lines *lines, bool *is_edge,
                            struct error *err);
enum status edge_take_cells(struct edge_taker *taker, uint64_t line, struct error *err);

/* The short cut through a line of plain numbers, which ends in LF before `end`. Gives what follows
 * the line, or NULL if it leaves it. */
const char *edge_take_plain(struct edge_taker *taker, const char *at, const char *end,
                            uint64_t line);

#endif
