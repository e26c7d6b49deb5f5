/* Decimal text to a double, correctly rounded, and several times as fast as strtod. */
#ifndef WARPQ_SERVER_FORMATS_DECIMAL_H
#define WARPQ_SERVER_FORMATS_DECIMAL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct decimal {
    double real; /* Infinite if it is too large. */

    /* Its size is digits x 10^exponent, unless there were more than `digits` holds. */
    uint64_t digits;
    int64_t exponent;
    bool negative, inexact;
    bool has_mark, has_exponent;
};

/* False unless all the text is one number, with `mark` before its fraction. */
bool decimal_parse(const char *text, size_t length, char mark, struct decimal *decimal);

/* False unless it is a whole number below 2^64 in size. */
bool decimal_magnitude(const struct decimal *decimal, uint64_t *magnitude);

#endif
