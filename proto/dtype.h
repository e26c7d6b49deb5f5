/* The element types of arrays. Kernels include this too. */
#ifndef WARPQ_PROTO_DTYPE_H
#define WARPQ_PROTO_DTYPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum dtype_kind { KIND_BOOL, KIND_SIGNED, KIND_UNSIGNED, KIND_FLOAT };

/* The name, as users spell it, its kind, its bytes, and its code in a .npy header.
 * NumPy has no bfloat16; we store it as two opaque bytes and hand it out as float32. */
#define DTYPE_LIST(X)                                                                              \
    X(BOOL, "bool", KIND_BOOL, 1, "|b1")                                                           \
    X(INT8, "int8", KIND_SIGNED, 1, "|i1")                                                         \
    X(INT16, "int16", KIND_SIGNED, 2, "<i2")                                                       \
    X(INT32, "int32", KIND_SIGNED, 4, "<i4")                                                       \
    X(INT64, "int64", KIND_SIGNED, 8, "<i8")                                                       \
    X(UINT8, "uint8", KIND_UNSIGNED, 1, "|u1")                                                     \
    X(UINT16, "uint16", KIND_UNSIGNED, 2, "<u2")                                                   \
    X(UINT32, "uint32", KIND_UNSIGNED, 4, "<u4")                                                   \
    X(UINT64, "uint64", KIND_UNSIGNED, 8, "<u8")                                                   \
    X(FLOAT16, "float16", KIND_FLOAT, 2, "<f2")                                                    \
    X(BFLOAT16, "bfloat16", KIND_FLOAT, 2, "|V2")                                                  \
    X(FLOAT32, "float32", KIND_FLOAT, 4, "<f4")                                                    \
    X(FLOAT64, "float64", KIND_FLOAT, 8, "<f8")

enum dtype {
#define X(id, name, kind, size, descr) DTYPE_##id,
    DTYPE_LIST(X)
#undef X
        DTYPE_COUNT
};

/* Any element, widened without loss. Its kind says which member holds; bool uses `uint`. */
union scalar {
    double real;
    int64_t sint;
    uint64_t uint;
};

struct dtype_info {
    enum dtype_kind kind;
    size_t size;
    const char *descr;
};

extern const struct dtype_info dtype_infos[DTYPE_COUNT];
extern const char *const dtype_names[DTYPE_COUNT + 1];

static inline size_t dtype_size(enum dtype dtype)
{
    return dtype_infos[dtype].size;
}

static inline enum dtype_kind dtype_kind(enum dtype dtype)
{
    return dtype_infos[dtype].kind;
}

/* The range of an integer type or bool. */
int64_t dtype_min(enum dtype dtype);
uint64_t dtype_max(enum dtype dtype);

#endif
