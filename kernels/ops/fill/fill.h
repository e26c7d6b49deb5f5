/* An element of `fill` is a function of its index and the seed alone, so the array is the same
 * however it is cut up. */
#ifndef WARPQ_KERNELS_OPS_FILL_H
#define WARPQ_KERNELS_OPS_FILL_H

#include <math.h>

#include "kernels/kernel.h"
#include "proto/number.h"

enum fill_pattern { FILL_CONSTANT, FILL_INDEX, FILL_UNIFORM, FILL_NORMAL };

struct fill_recipe {
    enum fill_pattern pattern;
    union scalar constant;
    uint64_t key;    /* The seed, mixed. */
    int random_bits; /* As many as the type holds exactly, so that `uniform` never rounds to 1. */
    double step;     /* 2^-random_bits */
};

struct fill_params {
    struct shape shape;
    struct number value, seed;
    struct fill_recipe recipe;
};

/* Draw n of the SplitMix64 generator whose state starts at `key`. */
BOTH_BACK_ENDS uint64_t fill_draw(uint64_t key, uint64_t n)
{
    uint64_t z = key + (n + 1) * 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

/* Box and Muller's transform. The first draw lies in (0, 1], so its logarithm is finite. */
BOTH_BACK_ENDS double fill_normal(uint64_t key, uint64_t index)
{
    double radial = (double)((fill_draw(key, 2 * index) >> 11) + 1) * 0x1p-53;
    double turn = (double)(fill_draw(key, 2 * index + 1) >> 11) * 0x1p-53;
    return sqrt(-2 * log(radial)) * cos(2 * M_PI * turn);
}

/* `pattern` repeats the recipe's, so that a kernel can make it a constant. */
BOTH_BACK_ENDS union scalar fill_element(const struct fill_recipe *recipe,
                                         enum fill_pattern pattern, bool real, uint64_t index)
{
    union scalar value = recipe->constant;
    if (pattern == FILL_NORMAL) {
        value.real = fill_normal(recipe->key, index);
    } else if (pattern == FILL_UNIFORM) {
        value.uint = fill_draw(recipe->key, index) >> (64 - recipe->random_bits);
        if (real)
            value.real = (double)value.uint * recipe->step;
    } else if (pattern == FILL_INDEX) {
        value.uint = index;
        if (real)
            value.real = (double)index;
    }
    return value;
}

#endif
