#include "tests/unit/unit.h"

#include "kernels/ops/sort/cuts.h"

enum { MOST_MEMBERS = 9, MOST_EACH = 3000, SAMPLES = 16, MOST_ROUNDS = 12 };

struct runs {
    int members;
    uint64_t total;
    uint64_t counts[MOST_MEMBERS];
    uint64_t keys[MOST_MEMBERS][MOST_EACH];
};

/* Long stretches of one key, runs that do not overlap, empty runs and the largest key all occur. */
static void make_runs(struct runs *runs)
{
    runs->members = 2 + (int)random_below(MOST_MEMBERS - 1);
    runs->total = 0;
    for (int m = 0; m < runs->members; m++) {
        uint64_t rarity = 1 + random_below(3) * random_below(500);
        uint64_t key = random_below(4) ? random_below(2) * random_below(5000) : UINT64_MAX - 40;
        runs->total += runs->counts[m] =
            random_below(3) ? random_below(MOST_EACH) : random_below(3);
        for (uint64_t i = 0; i < runs->counts[m]; i++)
            runs->keys[m][i] = key += key < UINT64_MAX && random_below(rarity) == 0;
    }
}

static void narrow(struct cut *cut, const struct runs *runs)
{
    uint64_t samples[MOST_MEMBERS * SAMPLES];
    for (int m = 0; m < runs->members; m++) {
        struct sample_spacing spacing = cut_spacing(cut->windows[m], SAMPLES);
        assert_true(spacing.count <= SAMPLES && range_end(cut->windows[m]) <= runs->counts[m]);
        for (uint64_t i = 0; i < spacing.count; i++)
            samples[(uint64_t)m * SAMPLES + i] =
                runs->keys[m][cut->windows[m].first + i * spacing.stride];
    }
    cut_narrow(cut, samples, SAMPLES, SAMPLES);
}

/* By merging, one element at a time. */
static void cut_slowly(const struct runs *runs, uint64_t rank, uint64_t *cuts)
{
    for (; rank > 0; rank--) {
        int least = -1;
        for (int m = 0; m < runs->members; m++)
            if (cuts[m] < runs->counts[m] &&
                (least < 0 || runs->keys[m][cuts[m]] < runs->keys[least][cuts[least]]))
                least = m;
        cuts[least < 0 ? 0 : least]++;
    }
}

TEST(a_few_rounds_of_samples_find_the_cuts_of_a_stable_merge)
{
    static struct runs runs;
    for (int trial = 0; trial < 600; trial++) {
        make_runs(&runs);
        uint64_t ranks[] = {0,
                            runs.total > 0,
                            runs.total - (runs.total > 0),
                            runs.total,
                            random_below(runs.total + 1),
                            random_below(runs.total + 1)};
        struct range windows[MOST_MEMBERS];
        struct cut cut = {ranks[(size_t)trial % COUNT_OF(ranks)], runs.members, windows};
        for (int m = 0; m < runs.members; m++)
            windows[m] = (struct range){0, runs.counts[m]};
        for (int round = 0; !cut_is_exact(&cut); round++) {
            assert_true(round < MOST_ROUNDS);
            narrow(&cut, &runs);
        }
        uint64_t want[MOST_MEMBERS] = {0};
        cut_slowly(&runs, cut.rank, want);
        for (int m = 0; m < runs.members; m++)
            assert_int_equal(windows[m].first, want[m]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_few_rounds_of_samples_find_the_cuts_of_a_stable_merge),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
