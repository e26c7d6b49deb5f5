#include "tests/unit/unit.h"

#include "worker/measure/timeline.h"

static struct stage_times measure(const struct span *spans, size_t count)
{
    struct timeline timeline = {0};
    for (size_t i = 0; i < count; i++)
        timeline_add(&timeline, spans[i].stage, spans[i].start_ns, spans[i].end_ns);
    struct stage_times times = timeline_measure(&timeline);
    free(timeline.spans);
    return times;
}

TEST(parallel_work_within_one_stage_is_no_overlap)
{
    const struct span spans[] = {
        {STAGE_KERNEL, 50, 60}, {STAGE_READ, 5, 20}, {STAGE_READ, 0, 30}, {STAGE_READ, 25, 40}};
    struct stage_times times = measure(spans, COUNT_OF(spans));
    assert_int_equal(times.busy_ns[STAGE_READ], 40);
    assert_int_equal(times.summed_ns, 50);
    assert_int_equal(times.hidden_ns, 0);
}

TEST(what_runs_beside_another_stage_is_hidden_but_collectives_do_not_count)
{
    const struct span spans[] = {{STAGE_READ, 0, 100},
                                 {STAGE_COPY_IN, 10, 110},
                                 {STAGE_KERNEL, 105, 120},
                                 {STAGE_PEER, 0, 500}};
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
