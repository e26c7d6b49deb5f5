#include "tests/unit/world.h"

#include <math.h>

#include "server/service/run_quota.h"

/* 2030-01-01T23:00:00Z, when the world's clock reads 0. */
#define ORIGIN_US ((int64_t)1893538800 * 1000000)

static struct moment at(double seconds)
{
    world.now_s = seconds;
    return (struct moment){seconds, ORIGIN_US + (int64_t)(seconds * 1e6)};
}

static struct seat *start_gang(struct user *user, enum backend backend, int gpus)
{
    struct seat *pool = add_pool('a', backend, gpus);
    submit((struct ticket){.share = &user->share, .gpus = gpus, .backend = backend});
    assert_non_null(dispatch());
    return pool;
}

TEST(every_gpu_counts_while_it_runs_on_either_back_end)
{
    static struct user user = {.quota.run_s = 100};
    struct seat *pair = start_gang(&user, BACKEND_CUDA, 2);
    start_gang(&user, BACKEND_CPU, 1);
    assert_true(run_quota_used_s(&user, at(10)) == 30);
    run_quota_count(&user, at(20));
    finish(&pair[0]);
    finish(&pair[1]);
    assert_true(run_quota_lasts_s(&user, 30, 2) == 15);
    assert_false(run_quota_is_spent(&user, at(59.9)));
    assert_true(run_quota_is_spent(&user, at(60)));
    user.quota.run_s = 0;
    assert_false(run_quota_is_spent(&user, at(61)));
    assert_true(isinf(run_quota_lasts_s(&user, 61, 2)));
}

TEST(a_refusal_gives_the_figures_and_the_wait_until_midnight)
{
    struct user user = {.quota.run_s = 100, .run_day = 21915, .run_s = 123.5};
    struct error err;
    assert_int_equal(run_quota_check(&user, at(599.5), &err), WQ_QUOTA);
    assert_int_equal(err.retry_after_s, 3001);
    assert_string_equal(err.message, "the user's jobs have run for 123.500 GPU-seconds today, and "
                                     "the quota is 100; it renews at 2030-01-02T00:00:00.000000Z");
    assert_int_equal(run_quota_check(&user, at(3599.999), &err), WQ_QUOTA);
    assert_int_equal(err.retry_after_s, 1);
    assert_int_equal(run_quota_check(&user, at(3600), &err), WQ_OK);
}

TEST(a_job_that_runs_past_midnight_goes_on_against_the_new_day)
{
    static struct user user = {.quota.run_s = 100};
    start_gang(&user, BACKEND_CUDA, 1);
    run_quota_count(&user, at(3599.5));
    assert_true(user.run_day == 21915 && user.run_s == 3599.5);
    run_quota_count(&user, at(3600.5));
    assert_true(user.run_day == 21916 && user.run_s == 1);
    assert_false(run_quota_is_spent(&user, at(3699)));
    assert_true(run_quota_is_spent(&user, at(3700)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_A_NEW_WORLD(every_gpu_counts_while_it_runs_on_either_back_end),
        IN_A_NEW_WORLD(a_refusal_gives_the_figures_and_the_wait_until_midnight),
        IN_A_NEW_WORLD(a_job_that_runs_past_midnight_goes_on_against_the_new_day),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
