#include "proto/element.h"

#include <math.h>

enum { SIGN_BIT = 0x8000 };

static int exponent_bias(int fraction_bits)
{
    return (1 << (14 - fraction_bits)) - 1;
}

static int infinity_bits(int fraction_bits)
{
    return SIGN_BIT - (1 << fraction_bits);
}

double short_float_decode(uint16_t bits, int fraction_bits)
{
    int magnitude = bits & ~SIGN_BIT;
    double value = magnitude == infinity_bits(fraction_bits) ? INFINITY : NAN;
    if (magnitude < infinity_bits(fraction_bits)) {
        /* Subnormals share the scale of the first binade, and lack its leading one. */
        int binade = magnitude >> fraction_bits ? (magnitude >> fraction_bits) - 1 : 0;
        value = ldexp(magnitude - (binade << fraction_bits),
                      binade + 1 - exponent_bias(fraction_bits) - fraction_bits);
    }
    return bits & SIGN_BIT ? -value : value;
}

uint16_t short_float_encode(double value, int fraction_bits)
{
    int sign = signbit(value) ? SIGN_BIT : 0;
    int bias = exponent_bias(fraction_bits);
    if (isnan(value))
        return (uint16_t)(sign | infinity_bits(fraction_bits) | 1 << (fraction_bits - 1));
    int exponent = ilogb(value);
    if (exponent > bias)
        return (uint16_t)(sign | infinity_bits(fraction_bits));
    if (exponent < 1 - bias)
        exponent = 1 - bias;
    /* The leading one, and any carry from rounding, add into the exponent's field. */
    int significand = (int)nearbyint(ldexp(fabs(value), fraction_bits - exponent));
    return (uint16_t)(sign | (((exponent + bias - 1) << fraction_bits) + significand));
}
