/* Rewrites a file's elements in another type, as the op `cast` would, in bounded memory. */
#ifndef WARPQ_SERVER_FORMATS_RETYPE_H
#define WARPQ_SERVER_FORMATS_RETYPE_H

#include <jansson.h>

#include "server/formats/npy_parse.h"

/* Both are little-endian and in C order. What the new type cannot hold is counted in `warnings`. */
enum status retype_elements(int from_fd, const struct npy_layout *from, int to_fd,
                            const struct npy_layout *to, json_t *warnings, struct error *err);

#endif
