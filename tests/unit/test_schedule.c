#include "tests/unit/unit.h"

#include "server/core/schedule.h"

static struct world {
    struct queue queue;
    struct cluster cluster;
    struct seat seats[16];
    struct ticket tickets[512];
    size_t seat_count, ticket_count;
    struct placement placement;
} world;

static int clear_world(void **state __attribute__((unused)))
{
    for (size_t i = 0; i < QUEUE_MAX_LINES; i++)
        free(world.queue.lines[i].heap);
    free(world.cluster.seats);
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

static struct ticket *submit(struct ticket wanted)
{
    struct ticket *ticket = &world.tickets[world.ticket_count];
    *ticket = wanted;
    ticket->seq = (int64_t)world.ticket_count++;
    queue_push(&world.queue, ticket);
    return ticket;
}

/* Does what the daemon does with a placement. */
static struct ticket *dispatch(void)
{
    if (!schedule_next(&world.queue, &world.cluster, &world.placement))
        return NULL;
    struct ticket *ticket = world.placement.ticket;
    queue_remove(&world.queue, ticket);
    for (int m = 0; m < ticket->gpus; m++) {
        world.placement.seats[m]->tasks++;
        world.placement.seats[m]->heavy = !ticket->light;
    }
    return ticket;
}

static void finish(struct seat *seat)
{
    seat->tasks--;
    seat->heavy = false;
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
    pool[0].tasks = pool[1].tasks = 1;
    struct seat *lone = add_pool('b', BACKEND_CUDA, 1);
    struct ticket *gang = submit((struct ticket){.gpus = 2});
    struct ticket *small = submit((struct ticket){.gpus = 1, .light = true});
    submit((struct ticket){.gpus = 1, .light = true});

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
    gpu->ready = false;
    submit((struct ticket){.gpus = 1});
    assert_null(dispatch());
    cluster_remove(&world.cluster, gpu);
    assert_non_null(dispatch());
    assert_ptr_equal(world.placement.seats[0], cpu);
}

TEST(light_jobs_line_up_only_behind_light_ones_and_only_so_far)
{
    struct seat *pool = add_pool('a', BACKEND_CPU, 2);
    submit((struct ticket){.gpus = 1});
    for (int i = 0; i < 20; i++)
        submit((struct ticket){.gpus = 1, .light = true});
    while (dispatch()) {
    }
    assert_int_equal(pool[0].tasks, 1);
    assert_int_equal(pool[1].tasks, SEAT_MAX_TASKS);

    struct ticket *urgent = submit((struct ticket){.gpus = 1, .priority = 1});
    while (pool[1].tasks > 0) {
        assert_null(dispatch());
        finish(&pool[1]);
    }
    assert_ptr_equal(dispatch(), urgent);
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
    able->user_code = true;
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
        cmocka_unit_test_teardown(user_code_goes_only_where_it_may_and_holds_nothing_up,
                                  clear_world),
        cmocka_unit_test_teardown(auto_uses_the_cpu_only_while_no_cuda_worker_is_connected,
                                  clear_world),
        cmocka_unit_test_teardown(light_jobs_line_up_only_behind_light_ones_and_only_so_far,
                                  clear_world),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
