/* Turns a list of edges into a graph's stored file. */
#ifndef WARPQ_SERVER_FORMATS_GRAPH_STORE_H
#define WARPQ_SERVER_FORMATS_GRAPH_STORE_H

#include "server/formats/edges.h"
#include "server/formats/reader.h"

/* Writes the sink's file, unsynced, and sets the reading's graph. The edges, of which there are
 * some unless vertices are declared, are then only fit to be released. */
enum status graph_store(struct edges *edges, struct reading *reading, struct error *err);

/* Refuses a graph whose file would be over the caller's limit, by the facts that are known yet. */
enum status graph_store_check(const struct reading *reading, struct graph_facts facts,
                              struct error *err);

#endif
