#include "tests/unit/unit.h"

#include "server/core/schedule.h"

static struct world {
    struct queue queue;
    struct cluster cluster;
    struct seat seats[16];
    struct ticket tickets[512];
    size_t seat_count, ticket_count, recalls;
    struct placement placement;
} world;

static int clear_world(void **state __attribute__((unused)))
{
    for (size_t i = 0; i < QUEUE_MAX_LINES; i++)
        free(world.queue.lines[i].heap);
    while (world.cluster.count > 0)
        cluster_remove(&world.cluster, world.cluster.seats[0]);
    world = (struct world){0};
    return 0;
}

static struct seat *add_pool(char name, enum backend backend, int size)
{
    struct seat *first = &world.seats[world.seat_count];
    for (int rank = 0; rank < size; rank++) {
        struct seat *seat = &world.seats[world.seat_count++];
        *seat = (struct seat){.pool = {name}, .rank = rank, .backend = backend, .ready = true};
        cluster_add(&world.cluster, seat);
    }
    return first;
}

/* One that does not line up. */
static struct ticket *submit(struct ticket wanted)
{
    struct ticket *ticket = &world.tickets[world.ticket_count];
    *ticket = wanted;
    ticket->alone = true;
    ticket->seq = (int64_t)world.ticket_count++;
    queue_push(&world.queue, ticket);
    return ticket;
}

static struct ticket *line_up(int64_t priority, double seconds)
{
    struct ticket *ticket =
        submit((struct ticket){.gpus = 1, .priority = priority, .host_s = seconds});
    ticket->alone = false;
    return ticket;
}

static void let_go(struct seat *seat, struct ticket *ticket)
{
    for (int d = seat->tasks; d-- > 0;)
        if (seat->duties[d].ticket == ticket)
            seat_remove_duty(seat, d);
    queue_push(&world.queue, ticket);
    assert_true(world.recalls++ < 10000);
}

/* Does what the daemon does, until the next placement. Workers hand recalled tasks back at once. */
static struct ticket *dispatch(void)
{
    struct placement *placement = &world.placement;
    enum decision decision = DECISION_NONE;
    while ((decision = schedule_next(&world.queue, &world.cluster, placement)) == DECISION_RECALL)
        let_go(placement->seats[0], placement->ticket);
    if (decision == DECISION_NONE)
        return NULL;
    queue_remove(&world.queue, placement->ticket);
    for (int m = 0; m < placement->ticket->gpus; m++)
        seat_add_duty(placement->seats[m], placement->ticket, world.cluster.placements);
    world.cluster.placements++;
    return placement->ticket;
}

static void dispatch_all(void)
{
    while (dispatch()) {
    }
}

static void occupy(struct seat *seat)
{
    static struct ticket other = {.gpus = 1, .alone = true};
    seat_add_duty(seat, &other, world.cluster.placements);
}

static void finish(struct seat *seat)
{
    seat_remove_duty(seat, 0);
}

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
        cmocka_unit_test_teardown(jobs_leave_by_priority_then_age_whatever_was_cancelled,
                                  clear_world),
        cmocka_unit_test_teardown(a_gang_gathers_its_workers_while_small_jobs_use_the_rest,
                                  clear_world),
        cmocka_unit_test_teardown(a_job_takes_the_tightest_pool_that_fits, clear_world),
        cmocka_unit_test_teardown(auto_uses_the_cpu_only_while_no_cuda_worker_is_connected,
                                  clear_world),
        cmocka_unit_test_teardown(a_draining_worker_gets_nothing_and_counts_for_nothing,
                                  clear_world),
        cmocka_unit_test_teardown(a_line_takes_many_brief_jobs_or_three_long_ones, clear_world),
        cmocka_unit_test_teardown(
            a_job_that_must_be_alone_waits_for_an_empty_line_and_nothing_joins_it, clear_world),
        cmocka_unit_test_teardown(an_urgent_job_displaces_those_that_have_not_begun, clear_world),
        cmocka_unit_test_teardown(
            a_job_behind_a_long_one_moves_to_a_worker_that_stays_busy_with_later_jobs, clear_world),
        cmocka_unit_test_teardown(jobs_behind_one_that_was_thought_brief_move_once_it_is_overdue,
                                  clear_world),
        cmocka_unit_test_teardown(
            whatever_the_order_of_events_no_job_starts_while_a_higher_priority_waits, clear_world),
        cmocka_unit_test_teardown(a_job_goes_to_its_data_unless_the_wait_is_longer_than_the_reading,
                                  clear_world),
        cmocka_unit_test_teardown(user_code_goes_only_where_it_may_and_holds_nothing_up,
                                  clear_world),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
