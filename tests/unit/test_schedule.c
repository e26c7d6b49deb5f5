/* Which job goes to which seat, for one user. */
#include "tests/unit/world.h"

TEST(jobs_leave_by_priority_then_age_whatever_was_cancelled)
{
    struct seat *seat = add_pool('a', BACKEND_CPU, 1);
    for (int i = 0; i < 500; i++)
        submit((struct ticket){.gpus = 1,
                               .priority = (int64_t)random_below(9),
                               .backend = i % 2 ? BACKEND_CPU : BACKEND_AUTO});
    for (int i = 0; i < 500; i += 5)
        queue_remove(&world.queue, &world.tickets[i]);
    int count = 0;
    for (struct ticket *last = NULL, *next = NULL; (next = dispatch()); last = next, count++) {
        assert_true(next->seq % 5 != 0);
        assert_true(!last || last->priority > next->priority ||
                    (last->priority == next->priority && last->seq < next->seq));
        finish(seat);
    }
    assert_int_equal(count, 400);
}

TEST(a_gang_gathers_its_workers_while_small_jobs_use_the_rest)
{
    struct seat *pool = add_pool('a', BACKEND_CUDA, 2);
    occupy(&pool[0]);
    occupy(&pool[1]);
    struct seat *lone = add_pool('b', BACKEND_CUDA, 1);
    struct ticket *gang = submit((struct ticket){.gpus = 2});
    struct ticket *small = line_up(0, 1e-5);
    line_up(0, 1e-5);

    assert_ptr_equal(dispatch(), small);
    assert_ptr_equal(world.placement.seats[0], lone);
    assert_null(dispatch());
    finish(&pool[1]);
    assert_null(dispatch());
    finish(&pool[0]);
    assert_ptr_equal(dispatch(), gang);
    assert_ptr_equal(world.placement.seats[0], &pool[0]);
    assert_ptr_equal(world.placement.seats[1], &pool[1]);
}

TEST(a_job_takes_the_tightest_pool_that_fits)
{
    add_pool('a', BACKEND_CUDA, 4);
    struct seat *pair = add_pool('b', BACKEND_CUDA, 2);
    add_pool('c', BACKEND_CUDA, 1);
    submit((struct ticket){.gpus = 2});
    struct ticket *large = submit((struct ticket){.gpus = 4});
    assert_non_null(dispatch());
    assert_ptr_equal(world.placement.seats[0], pair);
    assert_ptr_equal(dispatch(), large);
}

TEST(auto_uses_the_cpu_only_while_no_cuda_worker_is_connected)
{
    struct seat *cpu = add_pool('a', BACKEND_CPU, 1);
    struct seat *gpu = add_pool('b', BACKEND_CUDA, 1);
    seat_set_ready(gpu, false);
    submit((struct ticket){.gpus = 1});
    assert_null(dispatch());
    cluster_remove(&world.cluster, gpu);
    assert_non_null(dispatch());
    assert_ptr_equal(world.placement.seats[0], cpu);
}

TEST(a_draining_worker_gets_nothing_and_counts_for_nothing)
{
    struct seat *cpus = add_pool('a', BACKEND_CPU, 2);
    seat_set_draining(add_pool('b', BACKEND_CUDA, 1), true);
    seat_set_draining(&cpus[0], true);
    assert_int_equal(seat_state(&cpus[0]), SEAT_DRAINING);
    assert_int_equal(cluster_largest_gang(&world.cluster, (struct need){BACKEND_CPU, false}), 1);
    submit((struct ticket){.gpus = 2});
    struct ticket *small = line_up(0, 1e-5);
    assert_ptr_equal(dispatch(), small);
    assert_ptr_equal(world.placement.seats[0], &cpus[1]);
    assert_null(dispatch());
}

TEST(a_line_takes_many_brief_jobs_or_three_long_ones)
{
    struct seat *seat = add_pool('a', BACKEND_CUDA, 1);
    for (int i = 0; i < 200; i++)
        line_up(0, 1e-5);
    dispatch_all();
    assert_int_equal(seat->tasks, SEAT_MAX_TASKS);
    for (int i = 0; i < 5; i++)
        line_up(0, 1);
    for (int i = 0; i < 200; i++) {
        finish(seat);
        dispatch_all();
    }
    assert_int_equal(seat->tasks, SEAT_MIN_TASKS);
}

TEST(lines_are_shorter_in_a_large_cluster)
{
    struct seat *seat = add_pool('a', BACKEND_CUDA, 1);
    add_pool('b', BACKEND_CPU, 127);
    for (int i = 0; i < 200; i++)
        line_up(0, 1e-5);
    dispatch_all();
    assert_int_equal(seat->tasks, SEAT_SHARED_TASKS / 128);
}

TEST(a_job_that_must_be_alone_waits_for_an_empty_line_and_nothing_joins_it)
{
    struct seat *seat = add_pool('a', BACKEND_CUDA, 1);
    line_up(0, 1e-5);
    struct ticket *benchmark = submit((struct ticket){.gpus = 1});
    line_up(0, 1e-5);
    dispatch_all();
    assert_int_equal(seat->tasks, 1);
    finish(seat);
    assert_ptr_equal(dispatch(), benchmark);
    assert_null(dispatch());
}

TEST(an_urgent_job_displaces_those_that_have_not_begun)
{
    struct seat *seat = add_pool('a', BACKEND_CUDA, 1);
    line_up(0, 1);
    struct ticket *begun = line_up(0, 1);
    line_up(0, 1);
    dispatch_all();
    seat_begin_duty(seat, 1);
    struct ticket *urgent = line_up(1, 1);
    dispatch_all();
    assert_ptr_equal(seat->duties[1].ticket, begun);
    assert_ptr_equal(seat->duties[2].ticket, urgent);
}

TEST(a_job_behind_a_long_one_moves_to_a_worker_that_stays_busy_with_later_jobs)
{
    struct seat *pool = add_pool('a', BACKEND_CUDA, 2);
    for (int i = 0; i < 100; i++)
        line_up(0, 1);
    dispatch_all();
    assert_int_equal(pool[0].tasks, SEAT_MIN_TASKS);
    for (int i = 0; i < 30; i++) {
        finish(&pool[1]);
        dispatch_all();
    }
    assert_int_equal(pool[0].tasks, 1);
    assert_int_equal(pool[1].tasks, SEAT_MIN_TASKS);
    assert_int_equal(world.recalls, SEAT_MIN_TASKS - 1);
}

TEST(jobs_behind_one_that_was_thought_brief_move_once_it_is_overdue)
{
    struct seat *slow = add_pool('a', BACKEND_CUDA, 1);
    for (int i = 0; i < 20; i++)
        line_up(0, 1e-5);
    dispatch_all();
    struct seat *other = add_pool('b', BACKEND_CUDA, 1);
    assert_null(dispatch());
    assert_true(seat_counts_on_first(slow));

    seat_note_age(slow, 0.02);
    assert_false(seat_counts_on_first(slow));
    for (dispatch_all(); other->tasks > 0; dispatch_all())
        finish(other);
    assert_int_equal(slow->tasks, 1);
    assert_int_equal(world.recalls, 19);
}

TEST(a_job_lined_up_at_a_cpu_moves_to_a_gpu_that_joins)
{
    struct seat *cpu = add_pool('a', BACKEND_CPU, 1);
    line_up(0, 1);
    line_up(0, 1)->backend = BACKEND_CPU;
    struct ticket *either = line_up(0, 1);
    dispatch_all();
    struct seat *gpus = add_pool('b', BACKEND_CUDA, 2);
    assert_ptr_equal(dispatch(), either);
    assert_ptr_equal(world.placement.seats[0], gpus);
    assert_null(dispatch());
    assert_int_equal(cpu->tasks, 2);
}

TEST(a_stuck_job_moves_though_user_code_before_it_cannot)
{
    struct seat *able = add_pool('a', BACKEND_CUDA, 1);
    able->user_code = true;
    cluster_note_draining(&world.cluster);
    line_up(0, 1);
    line_up(0, 1)->user_code = true;
    struct ticket *built_in = line_up(0, 1);
    dispatch_all();
    struct seat *plain = add_pool('b', BACKEND_CUDA, 1);
    assert_ptr_equal(dispatch(), built_in);
    assert_ptr_equal(world.placement.seats[0], plain);
}

static bool has_started(const struct ticket *ticket, const bool *started)
{
    return started[ticket - world.tickets];
}

TEST(whatever_the_order_of_events_no_job_starts_while_a_higher_priority_waits)
{
    struct seat *pool = add_pool('a', BACKEND_CUDA, 3);
    bool started[COUNT_OF(world.tickets)] = {false};
    while (world.ticket_count < COUNT_OF(world.tickets)) {
        struct seat *seat = &pool[random_below(3)];
        if (random_below(2))
            line_up((int64_t)random_below(4), 1);
        else if (seat->tasks > 0)
            finish(seat);
        dispatch_all();
        bool any_idle = false;
        int64_t lowest_start = INT64_MAX;
        for (seat = pool; seat < pool + 3; seat++) {
            const struct ticket *first = seat->tasks > 0 ? seat->duties[0].ticket : NULL;
            any_idle |= !first;
            if (first && !has_started(first, started) && first->priority < lowest_start)
                lowest_start = first->priority;
            if (first)
                started[first - world.tickets] = true;
        }
        for (size_t i = 0; i < world.ticket_count; i++)
            assert_true(started[i] || (!any_idle && world.tickets[i].priority <= lowest_start));
    }
}

TEST(a_job_goes_to_its_data_unless_the_wait_is_longer_than_the_reading)
{
    add_pool('a', BACKEND_CUDA, 1);
    struct seat *holder = &add_pool('b', BACKEND_CUDA, 3)[2];
    seat_note_holding(holder, false, 77, true);
    int at_holder = 0;
    for (; at_holder < 100; at_holder++) {
        line_up(0, 0.101)->inputs[0] = (struct ticket_input){77, 0.1};
        dispatch();
        if (world.placement.seats[0] != holder)
            break;
    }
    assert_in_range(at_holder, 4, 5);
    seat_clear_holdings(holder, false);
}

TEST(user_code_goes_only_where_it_may_and_holds_nothing_up)
{
    struct seat *plain = add_pool('a', BACKEND_CUDA, 1);
    struct ticket *user = submit((struct ticket){.gpus = 1, .priority = 9, .user_code = true});
    struct ticket *built_in = submit((struct ticket){.gpus = 1});
    assert_ptr_equal(dispatch(), built_in);
    finish(plain);
    assert_null(dispatch());

    struct seat *able = &add_pool('b', BACKEND_CPU, 2)[1];
    cluster_remove(&world.cluster, able);
    able->user_code = true;
    cluster_add(&world.cluster, able);
    assert_ptr_equal(dispatch(), user);
    assert_ptr_equal(world.placement.seats[0], able);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_A_NEW_WORLD(jobs_leave_by_priority_then_age_whatever_was_cancelled),
        IN_A_NEW_WORLD(a_gang_gathers_its_workers_while_small_jobs_use_the_rest),
        IN_A_NEW_WORLD(a_job_takes_the_tightest_pool_that_fits),
        IN_A_NEW_WORLD(auto_uses_the_cpu_only_while_no_cuda_worker_is_connected),
        IN_A_NEW_WORLD(a_draining_worker_gets_nothing_and_counts_for_nothing),
        IN_A_NEW_WORLD(a_line_takes_many_brief_jobs_or_three_long_ones),
        IN_A_NEW_WORLD(lines_are_shorter_in_a_large_cluster),
        IN_A_NEW_WORLD(a_job_that_must_be_alone_waits_for_an_empty_line_and_nothing_joins_it),
        IN_A_NEW_WORLD(an_urgent_job_displaces_those_that_have_not_begun),
        IN_A_NEW_WORLD(a_job_behind_a_long_one_moves_to_a_worker_that_stays_busy_with_later_jobs),
        IN_A_NEW_WORLD(jobs_behind_one_that_was_thought_brief_move_once_it_is_overdue),
        IN_A_NEW_WORLD(a_job_lined_up_at_a_cpu_moves_to_a_gpu_that_joins),
        IN_A_NEW_WORLD(a_stuck_job_moves_though_user_code_before_it_cannot),
        IN_A_NEW_WORLD(whatever_the_order_of_events_no_job_starts_while_a_higher_priority_waits),
        IN_A_NEW_WORLD(a_job_goes_to_its_data_unless_the_wait_is_longer_than_the_reading),
        IN_A_NEW_WORLD(user_code_goes_only_where_it_may_and_holds_nothing_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
