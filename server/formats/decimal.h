/* Decimal text to a double, correctly rounded. */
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

/* Gives the end of the number at `text`, or NULL if there is none. */
const char *decimal_scan(const char *text, const char *end, char mark, struct decimal *decimal);

/* The same for up to 19 digits with no zero before them. */
const char *decimal_scan_whole(const char *text, const char *end, uint64_t *number);

/* As `decimal_parse`, for `count` numbers between delimiters. It is also false for a number that
 * needs a closer look: one too large, or written out from 2^53 up. */
bool decimal_parse_row(const char *text, size_t length, char mark, char delimiter, double *reals,
                       size_t count);

/* False unless it is a whole number below 2^64 in size. */
bool decimal_magnitude(const struct decimal *decimal, uint64_t *magnitude);

#endif
