#include "server/formats/radix.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "server/formats/parallel.h"
#include "server/formats/tuned.h"

/* A cache line for each of so many digits still fits a core's own cache. */
#define MAX_DIGIT_BITS TUNED(12, 5)

enum { LINE_ITEMS = 8 };

struct pass {
    struct sorting sorting;
    int shift;
    size_t digits;
    uint64_t *cursors; /* For each slice and digit: a count, and then where the next such goes. */
};

static void count_digits(void *context, struct slice slice)
{
    const struct pass pass = *(struct pass *)context;
    uint64_t *counts = pass.cursors + slice.index * pass.digits;
    memset(counts, 0, pass.digits * sizeof *counts);
    for (uint64_t i = slice.first; i < slice.end; i++)
        counts[pass.sorting.keys[i] >> pass.shift & (pass.digits - 1)]++;
}

static void place_cursors(struct pass *pass, size_t slices)
{
    uint64_t total = 0;
    for (size_t digit = 0; digit < pass->digits; digit++)
        for (size_t slice = 0; slice < slices; slice++) {
            uint64_t *cursor = &pass->cursors[slice * pass->digits + digit];
            total += *cursor;
            *cursor = total - *cursor;
        }
}

/* The processor cannot follow so many streams, so each is told of its next line. */
static void scatter(void *context, struct slice slice)
{
    const struct pass pass = *(struct pass *)context;
    const struct sorting s = pass.sorting;
    uint64_t *cursors = pass.cursors + slice.index * pass.digits;
    for (uint64_t i = slice.first; i < slice.end; i++) {
        uint64_t key = s.keys[i];
        uint64_t to = cursors[key >> pass.shift & (pass.digits - 1)]++;
        __builtin_prefetch(s.spare_keys + to + LINE_ITEMS, 1);
        s.spare_keys[to] = key;
        if (s.values) {
            __builtin_prefetch(s.spare_values + to + LINE_ITEMS, 1);
            s.spare_values[to] = s.values[i];
        }
    }
}

void radix_sort(struct sorting *sorting, int bits)
{
    size_t slices = parallel_slices(sorting->count);
    struct pass pass = {*sorting, 0, 0, alloc_zeroed(slices << MAX_DIGIT_BITS, sizeof(uint64_t))};
    for (int left = (int)divide_up((uint64_t)bits, MAX_DIGIT_BITS); left > 0; left--) {
        int width = (bits - pass.shift) / left;
        pass.digits = (size_t)1 << width;
        parallel_run(sorting->count, count_digits, &pass);
        place_cursors(&pass, slices);
        parallel_run(sorting->count, scatter, &pass);
        const struct sorting s = pass.sorting;
        pass.sorting = (struct sorting){s.count, s.spare_keys, s.keys, s.spare_values, s.values};
        pass.shift += width;
    }
    *sorting = pass.sorting;
    free(pass.cursors);
}
