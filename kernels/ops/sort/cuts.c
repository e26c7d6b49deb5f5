#include "kernels/ops/sort/cuts.h"

#include "proto/backend.h"
#include "proto/base.h"

/* A key, a member and a sample's index, in that order. No two samples have the same. */
__extension__ typedef unsigned __int128 probe;

enum { INDEX_BITS = 16, MEMBER_BITS = 8 };
_Static_assert(GANG_MAX_MEMBERS <= 1 << MEMBER_BITS, "a member fits its bits");

struct round {
    const struct cut *cut;
    const uint64_t *keys;
    uint64_t pitch;
    struct sample_spacing spacings[GANG_MAX_MEMBERS];
};

static probe probe_of(const struct round *round, int member, uint64_t index)
{
    probe key = round->keys[(uint64_t)member * round->pitch + index];
    return (key << MEMBER_BITS | (unsigned)member) << INDEX_BITS | index;
}

struct sample_spacing cut_spacing(struct range window, uint64_t most_samples)
{
    uint64_t stride = max_u64(divide_up(window.count, most_samples), 1);
    return (struct sample_spacing){stride, divide_up(window.count, stride)};
}

/* All that the samples tell of where the probe would cut the member's window. */
static struct range window_at(const struct round *round, int member, probe at)
{
    struct sample_spacing spacing = round->spacings[member];
    uint64_t before = 0;
    for (uint64_t end = spacing.count; before < end;) {
        uint64_t middle = before + (end - before) / 2;
        if (probe_of(round, member, middle) < at)
            before = middle + 1;
        else
            end = middle;
    }
    struct range window = round->cut->windows[member];
    uint64_t least = before > 0 ? (before - 1) * spacing.stride + 1 : 0;
    uint64_t most = min_u64(before * spacing.stride, window.count);
    return (struct range){window.first + least, most - least};
}

/* The lowest probe below `end` that may have `count` elements before it, or with `surely` must. */
static probe first_with(const struct round *round, uint64_t count, bool surely, probe end)
{
    probe low = 0;
    while (low < end) {
        probe middle = low + (end - low) / 2;
        uint64_t sum = 0;
        for (int m = 0; m < round->cut->members; m++) {
            struct range window = window_at(round, m, middle);
            sum += surely ? window.first : range_end(window);
        }
        if (sum < count)
            low = middle + 1;
        else
            end = middle;
    }
    return low;
}

/* The windows shrink to about 4 / `most_samples` of what they were together. */
void cut_narrow(struct cut *cut, const uint64_t *keys, uint64_t pitch, uint64_t most_samples)
{
    struct round round = {cut, keys, pitch, {{0}}};
    probe end = 0;
    for (int m = 0; m < cut->members; m++) {
        round.spacings[m] = cut_spacing(cut->windows[m], most_samples);
        uint64_t count = round.spacings[m].count;
        if (count > 0 && probe_of(&round, m, count - 1) >= end)
            end = probe_of(&round, m, count - 1) + 1;
    }
    /* Not too many lie before the one, and not too few before the other. */
    probe low = first_with(&round, cut->rank + 1, false, end + 1) - 1;
    probe high = first_with(&round, cut->rank, true, end);
    for (int m = 0; m < cut->members; m++) {
        uint64_t first = window_at(&round, m, low).first;
        cut->windows[m] = (struct range){first, range_end(window_at(&round, m, high)) - first};
    }
}

bool cut_is_exact(const struct cut *cut)
{
    for (int m = 0; m < cut->members; m++)
        if (cut->windows[m].count > 0)
            return false;
    return true;
}
