/* Reads a list of edges as a graph. */
#ifndef WARPQ_SERVER_FORMATS_EDGE_LIST_H
#define WARPQ_SERVER_FORMATS_EDGE_LIST_H

#include "server/formats/npy_parse.h"
#include "server/formats/reader.h"

enum status edge_list_read(struct reading *reading, struct error *err);

/* From an array with a row for each edge, which lies little-endian and in C order in `fd`. */
enum status edge_array_read(struct reading *reading, int fd, const struct npy_layout *layout,
                            struct error *err);

#endif
