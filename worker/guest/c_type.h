/* A C++ type as the demangler spells it, and the arrays that it suits. */
#ifndef WARPQ_WORKER_GUEST_C_TYPE_H
#define WARPQ_WORKER_GUEST_C_TYPE_H

#include "proto/dtype.h"

struct c_type {
    int pointers;     /* 1 for "float const*", and for "float (*) [8]". */
    bool known;       /* Its elements are of a type that arrays have. */
    enum dtype dtype; /* Of those. */
    bool vector;      /* float4, __half2 */
    bool either_sign; /* char */
};

struct c_type c_type_parse(const char *text);

/* An unknown type, such as void or a struct, holds any. */
bool c_type_holds(struct c_type type, enum dtype dtype);

#endif
