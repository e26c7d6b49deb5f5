/* Reads and writes single elements of any type on the host. The bytes need no alignment. */
#ifndef WARPQ_PROTO_ELEMENT_H
#define WARPQ_PROTO_ELEMENT_H

#include <string.h>

#include "proto/dtype.h"

/* The two 16-bit floats differ only in how many of their bits are fraction. */
enum { FLOAT16_FRACTION_BITS = 10, BFLOAT16_FRACTION_BITS = 7 };

double short_float_decode(uint16_t bits, int fraction_bits);
uint16_t short_float_encode(double value, int fraction_bits); /* To nearest, ties to even. */

#define ELEMENT_AT(type)                                                                           \
    (*(const type *)memcpy(&(type){0}, (const char *)base + i * sizeof(type), sizeof(type)))

static inline union scalar element_load(enum dtype dtype, const void *base, uint64_t i)
{
    switch (dtype) {
    case DTYPE_BOOL:
        return (union scalar){.uint = ELEMENT_AT(uint8_t) != 0};
    case DTYPE_INT8:
        return (union scalar){.sint = ELEMENT_AT(int8_t)};
    case DTYPE_INT16:
        return (union scalar){.sint = ELEMENT_AT(int16_t)};
    case DTYPE_INT32:
        return (union scalar){.sint = ELEMENT_AT(int32_t)};
    case DTYPE_UINT8:
        return (union scalar){.uint = ELEMENT_AT(uint8_t)};
    case DTYPE_UINT16:
        return (union scalar){.uint = ELEMENT_AT(uint16_t)};
    case DTYPE_UINT32:
        return (union scalar){.uint = ELEMENT_AT(uint32_t)};
    case DTYPE_FLOAT16:
        return (union scalar){.real =
                                  short_float_decode(ELEMENT_AT(uint16_t), FLOAT16_FRACTION_BITS)};
    case DTYPE_BFLOAT16:
        return (union scalar){.real =
                                  short_float_decode(ELEMENT_AT(uint16_t), BFLOAT16_FRACTION_BITS)};
    case DTYPE_FLOAT32:
        return (union scalar){.real = ELEMENT_AT(float)};
    default: /* The 64-bit types are already wide. */
        return (union scalar){.uint = ELEMENT_AT(uint64_t)};
    }
}

#undef ELEMENT_AT
#define ELEMENT_PUT(type, from)                                                                    \
    memcpy((char *)base + i * sizeof(type), &(type){(type)(from)}, sizeof(type))

/* `value` is of the type's kind. Floats round to nearest; integers wrap. */
static inline void element_store(enum dtype dtype, void *base, uint64_t i, union scalar value)
{
    switch (dtype) {
    case DTYPE_BOOL:
        ELEMENT_PUT(uint8_t, value.uint != 0);
        break;
    case DTYPE_INT8:
    case DTYPE_UINT8:
        ELEMENT_PUT(uint8_t, value.uint);
        break;
    case DTYPE_INT16:
    case DTYPE_UINT16:
        ELEMENT_PUT(uint16_t, value.uint);
        break;
    case DTYPE_INT32:
    case DTYPE_UINT32:
        ELEMENT_PUT(uint32_t, value.uint);
        break;
    case DTYPE_FLOAT16:
        ELEMENT_PUT(uint16_t, short_float_encode(value.real, FLOAT16_FRACTION_BITS));
        break;
    case DTYPE_BFLOAT16:
        ELEMENT_PUT(uint16_t, short_float_encode(value.real, BFLOAT16_FRACTION_BITS));
        break;
    case DTYPE_FLOAT32:
        ELEMENT_PUT(float, value.real);
        break;
    default:
        ELEMENT_PUT(uint64_t, value.uint);
    }
}

#undef ELEMENT_PUT

static inline double scalar_to_real(enum dtype_kind kind, union scalar value)
{
    if (kind == KIND_FLOAT)
        return value.real;
    return kind == KIND_SIGNED ? (double)value.sint : (double)value.uint;
}

static inline double element_load_real(enum dtype dtype, const void *base, uint64_t i)
{
    return scalar_to_real(dtype_kind(dtype), element_load(dtype, base, i));
}

#endif
