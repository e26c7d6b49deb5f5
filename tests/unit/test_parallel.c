/* Slices that are collected in order, whichever thread runs each. */
#include "tests/unit/unit.h"

#include <stdatomic.h>

#include "server/formats/parallel.h"

struct harvest {
    atomic_int runs[MAX_SLICES];
    size_t wanted, collected;
    bool is_amiss; /* Not asserted on the spot: cmocka would leave the threads running. */
};

static void count_run(void *context, struct slice slice)
{
    ((struct harvest *)context)->runs[slice.index]++;
}

static bool collect(void *context, size_t index)
{
    struct harvest *harvest = context;
    harvest->is_amiss |= index != harvest->collected || harvest->runs[index] != 1;
    return ++harvest->collected < harvest->wanted;
}

TEST(each_slice_is_collected_after_its_run_and_in_order_until_the_caller_has_enough)
{
    for (size_t slices = 0; slices <= MAX_SLICES; slices++) {
        for (size_t wanted = 1; wanted <= slices + 1; wanted++) {
            struct harvest harvest = {.wanted = wanted};
            parallel_run_collecting(slices, 1 + random_below(8), count_run, collect, &harvest);
            assert_false(harvest.is_amiss);
            assert_int_equal(harvest.collected, min_u64(wanted, slices));
            for (size_t i = 0; i < MAX_SLICES; i++)
                assert_in_range(harvest.runs[i], i < harvest.collected, i < slices);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(
        each_slice_is_collected_after_its_run_and_in_order_until_the_caller_has_enough)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
