#include "tests/unit/unit.h"

#include "worker/measure/timeline.h"

static struct stage_times measure(const struct span *spans, size_t count)
{
    struct timeline timeline = {0};
    for (size_t i = 0; i < count; i++)
        timeline_add(&timeline, spans[i]);
    struct stage_times times = timeline_measure(&timeline);
    free(timeline.spans);
    return times;
}

TEST(parallel_work_within_one_stage_is_no_overlap)
{
    const struct span spans[] = {{STAGE_KERNEL, .start_ns = 50, .end_ns = 60},
                                 {STAGE_READ, .start_ns = 5, .end_ns = 20},
                                 {STAGE_READ, .start_ns = 0, .end_ns = 30},
                                 {STAGE_READ, .start_ns = 25, .end_ns = 40}};
    struct stage_times times = measure(spans, COUNT_OF(spans));
    assert_int_equal(times.busy_ns[STAGE_READ], 40);
    assert_int_equal(times.summed_ns, 50);
    assert_int_equal(times.hidden_ns, 0);
}

TEST(what_runs_beside_another_stage_is_hidden_but_collectives_do_not_count)
{
    const struct span spans[] = {{STAGE_READ, .start_ns = 0, .end_ns = 100},
                                 {STAGE_COPY_IN, .start_ns = 10, .end_ns = 110},
                                 {STAGE_KERNEL, .start_ns = 105, .end_ns = 120},
                                 {STAGE_PEER, .start_ns = 0, .end_ns = 500}};
    struct stage_times times = measure(spans, COUNT_OF(spans));
    assert_int_equal(times.summed_ns, 215);
    assert_int_equal(times.hidden_ns, 95);
    assert_int_equal(times.busy_ns[STAGE_PEER], 500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parallel_work_within_one_stage_is_no_overlap),
        cmocka_unit_test(what_runs_beside_another_stage_is_hidden_but_collectives_do_not_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
