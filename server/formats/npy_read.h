/* Finds the elements of a .npy file, and checks that they are all there. */
#ifndef WARPQ_SERVER_FORMATS_NPY_READ_H
#define WARPQ_SERVER_FORMATS_NPY_READ_H

#include "server/formats/npy_parse.h"
#include "server/formats/reader.h"

/* For a plain file, whose elements stay where they are. The hash is of all before them. */
enum status npy_examine(int fd, uint64_t size, struct npy_layout *layout, uint64_t *header_hash,
                        json_t *warnings, struct error *err);

/* For a gzipped one. */
enum status npy_read(struct reading *reading, struct error *err);

#endif
