/* Sets of small numbers, a bit each. The caller knows how many a set has room for. */
#ifndef WARPQ_SERVER_CORE_BITS_H
#define WARPQ_SERVER_CORE_BITS_H

#include "proto/base.h"

#define BITS_WORDS(count) (((count) + 63) / 64)

static inline bool bits_has(const uint64_t *bits, size_t number)
{
    return bits[number / 64] >> number % 64 & 1;
}

static inline void bits_put(uint64_t *bits, size_t number, bool is_in)
{
    uint64_t bit = (uint64_t)1 << number % 64;
    bits[number / 64] = is_in ? bits[number / 64] | bit : bits[number / 64] & ~bit;
}

/* The least member from `first` on, or `end` if there is none before that. */
static inline size_t bits_next(const uint64_t *bits, size_t first, size_t end)
{
    for (size_t at = first; at < end; at += 64 - at % 64) {
        uint64_t word = bits[at / 64] >> at % 64;
        if (word)
            return min_u64(at + (size_t)__builtin_ctzll(word), end);
    }
    return end;
}

#define BITS_FOR_EACH(number, bits, first, end)                                                    \
    for (size_t number = bits_next(bits, first, end); (number) < (end);                            \
         (number) = bits_next(bits, (number) + 1, end))

static inline size_t bits_count(const uint64_t *bits, size_t first, size_t end)
{
    size_t count = 0;
    for (size_t at = first; at < end; at += 64 - at % 64) {
        uint64_t word = bits[at / 64] >> at % 64;
        count += (size_t)__builtin_popcountll(end - at < 64 ? word << (64 - (end - at)) : word);
    }
    return count;
}

static inline void bits_intersect(uint64_t *out, const uint64_t *a, const uint64_t *b, size_t room)
{
    for (size_t w = 0; w < BITS_WORDS(room); w++)
        out[w] = a[w] & b[w];
}

static inline void bits_subtract(uint64_t *out, const uint64_t *a, const uint64_t *b, size_t room)
{
    for (size_t w = 0; w < BITS_WORDS(room); w++)
        out[w] = a[w] & ~b[w];
}

#endif
