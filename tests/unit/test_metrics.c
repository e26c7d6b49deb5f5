/* The series of a device, over spans of time and numbers of kernels that no daemon test reaches. */
#include "tests/unit/unit.h"

#include <math.h>
#include <string.h>

#include "server/service/metrics.h"

static struct metrics metrics;

static struct metric_worker join(const char *host)
{
    return (struct metric_worker){.source = metrics_source(&metrics, host, "g"),
                                  .backend = BACKEND_CUDA};
}

static void launch(const struct metric_worker *worker, const char *name)
{
    struct kernel_tally kernel = {"matmul", "", 1, 2, 8, 0, 0.5, NAN};
    text_copy(kernel.name, sizeof kernel.name, name);
    metrics_count_figures(
        &metrics, worker->source,
        (struct figures){.tally = &(struct tally){.kernel_count = 1}, .kernels = &kernel});
}

/* Scrapes, and counts the places that have this text. */
static int count_at(double now_s, const struct metric_worker *workers, size_t worker_count,
                    const char *wanted)
{
    struct metric_gauges gauges = {.workers = workers, .worker_count = worker_count};
    char *text = metrics_render(&metrics, &gauges, now_s);
    int count = 0;
    for (const char *at = text; (at = strstr(at, wanted)); at++)
        count++;
    free(text);
    return count;
}

TEST(gauges_go_with_the_last_worker_and_counters_linger)
{
    struct metric_worker ranks[] = {join("a"), join("a")};
    launch(&ranks[1], "k");
    assert_int_equal(count_at(0, ranks, 2, "gpu_workers{host=\"a\",gpu=\"g\"} 2\n"), 1);
    assert_int_equal(count_at(1e6, ranks, 1, "occupancy_ratio{host=\"a\""), 1);
    assert_int_equal(count_at(2e6, NULL, 0, "occupancy_ratio{host=\"a\""), 0);
    assert_int_equal(count_at(2e6, NULL, 0, "gpu_workers{host=\"a\""), 0);
    assert_int_equal(count_at(2e6 + METRICS_LINGER_S - 1, NULL, 0, "launches_total{host=\"a\""), 1);
    assert_int_equal(count_at(2e6 + METRICS_LINGER_S, NULL, 0, "host=\"a\""), 0);

    struct metric_worker again = join("a");
    launch(&again, "k");
    assert_int_equal(count_at(3e6, &again, 1, "kernel=\"k\"} 1\n"), 1);
}

TEST(a_worker_that_came_and_went_between_scrapes_renews_its_device)
{
    struct metric_worker worker = join("b");
    launch(&worker, "visit");
    assert_int_equal(count_at(0, NULL, 0, "kernel=\"visit\"} 1\n"), 1);
    worker = join("b");
    launch(&worker, "visit");
    assert_int_equal(count_at(METRICS_LINGER_S, NULL, 0, "kernel=\"visit\"} 16\n"), 1);
}

TEST(busy_time_includes_tasks_under_way_and_never_falls)
{
    struct metric_worker ranks[] = {join("c"), join("c")};
    const char *five = "busy_seconds_total{host=\"c\",gpu=\"g\"} 5\n";
    ranks[0].uncounted_busy_s = 2;
    ranks[1].uncounted_busy_s = 3;
    assert_int_equal(count_at(0, ranks, 2, five), 1);
    metrics_count_busy(ranks[1].source, 3 - 1e-9);
    assert_int_equal(count_at(0, ranks, 1, five), 1);
}

TEST(ranks_that_share_a_card_add_their_arrays_but_not_its_size)
{
    json_t *gpu = json_pack("{s:i, s:i}", "memory_bytes", 80, "peak_bytes_per_s", 3000);
    struct metric_worker ranks[] = {join("e"), join("e")};
    ranks[0].gpu = ranks[1].gpu = gpu;
    metrics_change_memory(ranks[0].source, 10);
    metrics_change_memory(ranks[1].source, 20);
    assert_int_equal(count_at(0, ranks, 2, "used_bytes{host=\"e\",gpu=\"g\"} 30\n"), 1);
    assert_int_equal(count_at(0, ranks, 2, "size_bytes{host=\"e\",gpu=\"g\"} 80\n"), 1);
    assert_int_equal(count_at(0, ranks, 2, "per_second{host=\"e\",gpu=\"g\"} 3000\n"), 1);
    json_decref(gpu);
}

TEST(kernels_past_the_limit_count_as_other)
{
    struct metric_worker worker = join("d");
    for (int i = 0; i < METRICS_MAX_KERNELS + 7; i++) {
        char *name = text_format("tile%d", i);
        launch(&worker, name);
        free(name);
    }
    launch(&worker, "tile0");
    launch(&worker, "user");
    assert_int_equal(count_at(0, &worker, 1, "launches_total{host=\"d\""), METRICS_MAX_KERNELS + 2);
    assert_int_equal(count_at(0, &worker, 1, "kernel=\"other\"} 7\n"), 1);
    assert_int_equal(count_at(0, &worker, 1, "kernel=\"user\"} 1\n"), 1);
}

TEST(a_clock_that_steps_back_takes_nothing_from_a_histogram)
{
    struct job_record job = {
        .state = JOB_SUCCEEDED, .submitted_us = 9000000, .started_us = 1, .finished_us = 1};
    metrics_count_job(&metrics, &job, WQ_OK);
    assert_int_equal(count_at(0, NULL, 0, "queue_seconds_sum{op=\"steps\"} 0\n"), 1);
    assert_int_equal(count_at(0, NULL, 0, "queue_seconds_count{op=\"steps\"} 1\n"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gauges_go_with_the_last_worker_and_counters_linger),
        cmocka_unit_test(a_worker_that_came_and_went_between_scrapes_renews_its_device),
        cmocka_unit_test(busy_time_includes_tasks_under_way_and_never_falls),
        cmocka_unit_test(ranks_that_share_a_card_add_their_arrays_but_not_its_size),
        cmocka_unit_test(kernels_past_the_limit_count_as_other),
        cmocka_unit_test(a_clock_that_steps_back_takes_nothing_from_a_histogram),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
