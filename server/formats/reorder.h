/* Rewrites a file's elements as little-endian and in C order, in bounded memory. */
#ifndef WARPQ_SERVER_FORMATS_REORDER_H
#define WARPQ_SERVER_FORMATS_REORDER_H

#include "server/formats/npy_parse.h"

/* Holds about `box_elements` in memory, twice over. The array is not empty. */
enum status reorder_elements(int from_fd, const struct npy_layout *layout, int to_fd,
                             uint64_t to_offset, uint64_t box_elements, struct error *err);

#endif
