/* The digits are multiplied by the leading 64 bits of a power of ten. That product is off by less
 * than three in its last place, ten or eleven bits below a double's. So it decides the rounding
 * unless it falls that near a tie, and only then is strtod asked. */
#include "server/formats/decimal.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"

__extension__ typedef unsigned __int128 uint128;

/* With these powers, any 64 bits of digits give a double that is finite and normal. */
enum { LEAST_POWER = -307, MOST_POWER = 288 };
enum { SAFE_DIGITS = 19, PRODUCT_ERROR = 3, HUGE_EXPONENT = 1000000000 };

/* bits x 2^scale, with the top bit set. */
static struct power {
    uint64_t bits;
    int scale;
} powers[MOST_POWER - LEAST_POWER + 1];

/* It works to 124 bits, so what it drops on the way never adds up to one in the 64th. */
static void tabulate_towards(int last)
{
    uint128 bits = (uint128)1 << 127;
    int scale = -127;
    for (int power = 0; abs(power) <= abs(last); power += last > 0 ? 1 : -1) {
        for (; !(bits >> 127); scale--)
            bits <<= 1;
        powers[power - LEAST_POWER] = (struct power){(uint64_t)(bits >> 64), scale + 64};
        bits = last > 0 ? (bits >> 4) * 10 : bits / 10;
        scale += last > 0 ? 4 : 0;
    }
}

static void tabulate(void)
{
    tabulate_towards(MOST_POWER);
    tabulate_towards(LEAST_POWER);
}

static pthread_once_t tabulated = PTHREAD_ONCE_INIT;

static inline bool round_quickly(const struct decimal *decimal, double *real)
{
    if (decimal->inexact || decimal->exponent < LEAST_POWER || decimal->exponent > MOST_POWER)
        return false;
    if (decimal->digits == 0 || decimal->exponent == 0) {
        *real = (double)decimal->digits;
        return true;
    }
    const struct power *power = &powers[decimal->exponent - LEAST_POWER];
    int shift = __builtin_clzll(decimal->digits);
    uint64_t product = (uint64_t)((uint128)(decimal->digits << shift) * power->bits >> 64);
    int spare = 10 + (int)(product >> 63);
    int64_t past_tie = (int64_t)(product & ((1U << spare) - 1)) - (1 << (spare - 1));
    if (llabs(past_tie) <= PRODUCT_ERROR)
        return false;
    /* The leading one, and any carry from rounding, add into the exponent's field. */
    int field = power->scale + 64 - shift + spare + 52 + 1023 - 1;
    uint64_t bits = ((uint64_t)field << 52) + (product >> spare) + (past_tie > 0);
    memcpy(real, &bits, sizeof bits);
    return true;
}

static double round_slowly(const char *text, size_t length, char mark)
{
    char *copy = alloc_zeroed(length + 1, 1);
    for (size_t i = 0; i < length; i++)
        copy[i] = (char)(text[i] == mark ? '.' : (text[i] | ' ') == 'd' ? 'e' : text[i]);
    double real = strtod(copy, NULL);
    free(copy);
    return real;
}

#define EACH_BYTE(value) (0x0101010101010101U * (value))

/* The lowest byte is the leading digit. Neighbours join into pairs, fours, and then the eight. */
static inline uint64_t join_digits(uint64_t digits)
{
    digits = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ff;
    digits = (digits * 100 + (digits >> 16)) & 0x0000ffff0000ffff;
    return (digits * 10000 + (digits >> 32)) & 0xffffffff;
}

/* Eight bytes at a time, which also spares a branch on how long each number is. */
static inline const char *scan_digits(const char *at, const char *end, uint64_t *number)
{
    static const uint32_t tens[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
    for (uint64_t bytes = 0; end - at >= 8; at += 8) {
        memcpy(&bytes, at, 8);
        bytes ^= EACH_BYTE('0');
        uint64_t others = ((bytes + EACH_BYTE(0x80 - 10)) | bytes) & EACH_BYTE(0x80);
        if (others) {
            int count = __builtin_ctzll(others) / 8;
            *number = *number * tens[count] + join_digits(bytes << (56 - 8 * count) << 8);
            return at + count;
        }
        *number = *number * tens[8] + join_digits(bytes);
    }
    for (; at < end && *at >= '0' && *at <= '9'; at++)
        *number = *number * 10 + (uint64_t)(*at - '0');
    return at;
}

/* Scans them again, keeping as many as fit. */
static inline void scan_many_digits(const char *at, const char *end, char mark,
                                    struct decimal *decimal)
{
    bool full = false;
    for (decimal->digits = 0; at < end; at++) {
        if (*at == mark)
            continue;
        uint64_t digit = (uint64_t)(*at - '0');
        full = full || decimal->digits > (UINT64_MAX - digit) / 10;
        if (!full)
            decimal->digits = decimal->digits * 10 + digit;
        decimal->exponent += full;
        decimal->inexact |= full && digit > 0;
    }
}

/* Fortran writes D for E. Only after a fraction is that more likely a number than a label. */
static inline const char *scan_exponent(const char *at, const char *end, struct decimal *decimal)
{
    if (at == end || ((*at | ' ') != 'e' && ((*at | ' ') != 'd' || !decimal->has_mark)))
        return at;
    bool negative = ++at < end && *at == '-';
    at += at < end && ((*at == '-') | (*at == '+'));
    int64_t exponent = 0;
    const char *first = at;
    for (; at < end && *at >= '0' && *at <= '9'; at++)
        exponent = exponent < HUGE_EXPONENT ? exponent * 10 + (*at - '0') : exponent;
    decimal->exponent += negative ? -exponent : exponent;
    decimal->has_exponent = true;
    return at > first ? at : NULL;
}

__attribute__((always_inline)) static inline const char *scan(const char *text, const char *end,
                                                              char mark, struct decimal *decimal)
{
    if (text == end)
        return NULL;
    *decimal = (struct decimal){.negative = *text == '-'};
    const char *first = text + ((*text == '-') | (*text == '+'));
    const char *at = scan_digits(first, end, &decimal->digits);
    if (at < end && *at == mark) {
        const char *fraction = at + 1;
        at = scan_digits(fraction, end, &decimal->digits);
        decimal->exponent = fraction - at;
        decimal->has_mark = true;
    }
    ptrdiff_t count = at - first - decimal->has_mark;
    if (count > SAFE_DIGITS)
        scan_many_digits(first, at, mark, decimal);
    at = scan_exponent(at, end, decimal);
    if (count == 0 || !at)
        return NULL;
    double size = 0;
    if (!round_quickly(decimal, &size))
        size = round_slowly(first, (size_t)(at - first), mark);
    decimal->real = size * (1 - 2 * decimal->negative); /* A branch would often be mispredicted. */
    return at;
}

const char *decimal_scan(const char *text, const char *end, char mark, struct decimal *decimal)
{
    struct decimal own = {0}; /* It can stay in registers, as the text cannot alias it. */
    pthread_once(&tabulated, tabulate);
    const char *after = scan(text, end, mark, &own);
    *decimal = own;
    return after;
}

bool decimal_parse(const char *text, size_t length, char mark, struct decimal *decimal)
{
    return decimal_scan(text, text + length, mark, decimal) == text + length;
}

const char *decimal_scan_whole(const char *text, const char *end, uint64_t *number)
{
    uint64_t digits = 0;
    const char *at = scan_digits(text, end, &digits);
    *number = digits;
    return at == text || at - text > SAFE_DIGITS || (*text == '0' && at - text > 1) ? NULL : at;
}

bool decimal_parse_row(const char *text, size_t length, char mark, char delimiter, double *reals,
                       size_t count)
{
    const char *end = text + length;
    pthread_once(&tabulated, tabulate);
    for (size_t i = 0; i < count; i++) {
        struct decimal decimal;
        if (i > 0 && (text == end || *text++ != delimiter))
            return false;
        while (text < end && *text == ' ')
            text++;
        text = scan(text, end, mark, &decimal);
        if (!text ||
            (fabs(decimal.real) >= 0x1p53 && (!decimal.has_exponent || isinf(decimal.real))))
            return false;
        reals[i] = decimal.real;
    }
    return text == end;
}

bool decimal_magnitude(const struct decimal *decimal, uint64_t *magnitude)
{
    *magnitude = decimal->digits;
    for (int64_t power = decimal->exponent; power > 0 && *magnitude > 0; power--)
        if (__builtin_mul_overflow(*magnitude, 10, magnitude))
            return false;
    for (int64_t power = decimal->exponent; power < 0 && *magnitude > 0; power++) {
        if (*magnitude % 10 != 0)
            return false;
        *magnitude /= 10;
    }
    return !decimal->inexact;
}
