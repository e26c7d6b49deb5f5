/* The header of the one form in which arrays are stored: .npy 1.0, little-endian, C order.
 * It follows from the shape alone, so nobody has to read it to find the elements. That makes its
 * length part of the stored format. */
#ifndef WARPQ_PROTO_NPY_H
#define WARPQ_PROTO_NPY_H

#include "proto/shape.h"

#define NPY_MAGIC "\x93NUMPY"
#define NPY_MAGIC_BYTES 6

struct npy_header {
    size_t size;
    char bytes[sizeof(struct shape_text) + 192];
};

struct npy_header npy_header_for(const struct shape *shape);

#endif
