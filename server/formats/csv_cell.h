/* Prints text as one cell of CSV. */
#ifndef WARPQ_SERVER_FORMATS_CSV_CELL_H
#define WARPQ_SERVER_FORMATS_CSV_CELL_H

#include <stdio.h>

/* For our own readers: always in quotes. */
void csv_cell_print_quoted(FILE *out, const char *text);

/* For users: in quotes if it needs them, and after an apostrophe if a spreadsheet would run it. */
void csv_cell_print_inert(FILE *out, const char *text);

#endif
