/* Reads the rest of a text as edges, on all cores where the lines allow. */
#ifndef WARPQ_SERVER_FORMATS_EDGE_ROWS_H
#define WARPQ_SERVER_FORMATS_EDGE_ROWS_H

#include "server/formats/edge_line.h"

/* It stops early if the doubts say that the text must be read again. */
enum status edge_rows_read(struct edges *edges, struct lines *lines, const struct edge_form *form,
                           struct edge_doubts *doubts, struct error *err);

#endif
