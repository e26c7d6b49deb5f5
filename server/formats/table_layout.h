/* Finds, in a sample, where a table's header stands and its data begins. */
#ifndef WARPQ_SERVER_FORMATS_TABLE_LAYOUT_H
#define WARPQ_SERVER_FORMATS_TABLE_LAYOUT_H

#include "server/formats/table_sample.h"
#include "server/formats/tally.h"

enum { MAX_HEADER_ROWS = 4 };

struct table_layout {
    char delimiter;
    bool comma_is_likely; /* As the mark in 1,234, where no other number tells. */
    size_t width;
    uint64_t width_line; /* The one that others are measured against. */
    uint64_t data_line;  /* The first that may hold data. */

    /* The rows that may name the columns, the likeliest first. */
    uint64_t header_lines[MAX_HEADER_ROWS];
    size_t header_count;
    bool header_is_short; /* It leaves out the first column, as R's does. */

    /* What to warn of. */
    struct tally skipped, odd_header, odd_data;
};

/* The sample has a width. */
void layout_find(const struct sample *sample, struct table_layout *layout);

#endif
