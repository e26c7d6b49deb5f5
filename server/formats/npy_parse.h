/* Reads the header of any .npy file that NumPy or its imitators write. */
#ifndef WARPQ_SERVER_FORMATS_NPY_PARSE_H
#define WARPQ_SERVER_FORMATS_NPY_PARSE_H

#include "proto/shape.h"

/* How much of a file the parser may need. NumPy itself stops at 10,000 bytes. */
#define NPY_MAX_HEADER_BYTES 65536

struct npy_layout {
    struct shape shape;
    bool big_endian;
    bool fortran_order;
    uint64_t data_offset;
};

/* `start` is the whole file, or its first NPY_MAX_HEADER_BYTES. What we cannot use is WQ_INVALID.
 */
enum status npy_parse(const char *start, size_t size, struct npy_layout *layout, struct error *err);

#endif
