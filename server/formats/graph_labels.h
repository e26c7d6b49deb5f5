/* Finds a graph's vertices, and puts them in the order of their labels. */
#ifndef WARPQ_SERVER_FORMATS_GRAPH_LABELS_H
#define WARPQ_SERVER_FORMATS_GRAPH_LABELS_H

#include "server/formats/edges.h"

/* As proto/graph_file.h lays them out. */
struct graph_labels {
    struct bulk keys, name_starts, names;
};

/* Sets the facts of the vertices and their labels. Each of `edges->sources` then holds both ends'
 * indices, the source's in the upper half. Release the labels after an error too. */
enum status graph_labels_find(struct graph_labels *labels, struct edges *edges,
                              struct graph_facts *facts, struct error *err);
void graph_labels_release(struct graph_labels *labels, struct budget *budget);

enum status graph_labels_write(const struct graph_labels *labels, int fd,
                               const struct graph_facts *facts, struct error *err);

#endif
