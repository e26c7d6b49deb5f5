/* How users fare against each other, in simulated time. */
#include "tests/unit/play.h"

enum { ANN, BOB, CAT };

/* More than the lines of a few workers hold, unless the jobs are thought brief. */
enum { DEEP = 60 };

/* What may stand before a job that has been given a place in a line, with the watch's delay. */
#define LINE_S 0.55

static struct seat *add_gpus(char name, int size)
{
    struct seat *first = add_pool(name, BACKEND_CUDA, size);
    for (int rank = 0; rank < size; rank++)
        first[rank].user_code = true;
    cluster_note_draining(&world.cluster);
    return first;
}

/* Its guesses are anything, and so is its priority. */
static struct stream *add_backlog(int user, double takes_s, int gpus)
{
    struct ticket like = {.gpus = gpus, .priority = random_in(-9, 9)};
    like.host_s = random_below(2) ? takes_s : random_scale(1e-5, 1e3);
    int depth = like.host_s < 0.01 ? 130 * (int)world.seat_count + DEEP : DEEP;
    return add_stream((struct stream){user, like, takes_s, .depth = depth});
}

static struct stream *add_one_job(int user, struct ticket like, double takes_s)
{
    return add_stream((struct stream){user, like, takes_s, .depth = 1, .limit = 1});
}

static double spread_s(int users)
{
    double least_s = INFINITY;
    double most_s = 0;
    for (int user = 0; user < users; user++) {
        least_s = fmin(least_s, play.got_s[user]);
        most_s = fmax(most_s, play.got_s[user]);
    }
    return most_s - least_s;
}

static double all_got_s(void)
{
    double total_s = 0;
    for (size_t user = 0; user < COUNT_OF(play.got_s); user++)
        total_s += play.got_s[user];
    return total_s;
}

/* The most that one user may get ahead of another: a long job, or a line, on every seat. */
static double grain_s(double takes_s)
{
    return (double)world.seat_count * (1.5 * takes_s + LINE_S);
}

PROPERTY(time_is_shared_evenly_whatever_the_lengths_guesses_and_priorities, 30, clear_play)
{
    add_gpus('a', random_in(1, 6));
    int users = random_in(2, 5);
    double longest_s = random_scale(0.3, 300);
    for (int user = 0; user < users; user++)
        add_backlog(user, user == 0 ? longest_s : random_scale(longest_s / 30, longest_s), 1);
    double span_s = 100 * longest_s;
    play_for(span_s);
    assert_at_most(spread_s(users), grain_s(longest_s));
    assert_at_most(0.99 * span_s * (double)world.seat_count, all_got_s());
    for (int user = 0; user < users; user++)
        assert_at_most(fabs(share_total_s(&world.shares[user], world.now_s) - play.got_s[user]),
                       0.01 * play.got_s[user]);
}

PROPERTY(a_gang_pays_for_all_its_gpus_and_gets_its_share, 20, clear_play)
{
    add_gpus('a', 8);
    double takes_s = random_scale(1, 100);
    add_backlog(ANN, takes_s * random_scale(0.1, 1), random_in(5, 8));
    add_backlog(BOB, takes_s * random_scale(0.1, 1), random_below(2) ? 1 : random_in(2, 8));
    play_for(200 * takes_s);
    assert_at_most(spread_s(2), 2 * grain_s(takes_s));
    assert_at_most(200 * takes_s, play.got_s[ANN]);
}

PROPERTY(tiny_jobs_keep_long_lines_and_are_not_recalled, 3, clear_play)
{
    struct seat *pool = add_gpus('a', random_in(1, 3));
    for (int user = ANN; user <= CAT; user++)
        add_stream((struct stream){user, {.host_s = 5e-5}, random_scale(1e-4, 1e-3), .depth = 500});
    play_for(4);
    assert_in_range(pool->tasks, 64, SEAT_MAX_TASKS);
    assert_at_most(spread_s(3), grain_s(0));
    assert_int_equal(world.recalls, 0);
}

static size_t starts_before_newcomer;

static void note_newcomer(const struct act *act)
{
    if (act->stream->user == CAT)
        starts_before_newcomer = play.starts - 1;
}

PROPERTY(a_newcomer_is_next_though_long_jobs_are_lined_up, 30, clear_play)
{
    add_gpus('a', random_in(1, 6));
    double takes_s = random_scale(2, 1000);
    for (int user = (int)random_below(2); user <= BOB; user++)
        add_backlog(user, takes_s, 1)->like.priority = 1000;
    play_for(takes_s * random_scale(3, 10));
    size_t starts = play.starts;
    play.on_start = note_newcomer;
    struct stream *newcomer = add_one_job(CAT, (struct ticket){.priority = -1000}, 1);
    play_for(1.5 * takes_s + LINE_S);
    assert_int_equal(newcomer->started, 1);
    /* It may have lined up behind a job that had only just begun, and be moved a moment later. */
    assert_in_range(starts_before_newcomer, starts, starts + world.seat_count - 1);
}

PROPERTY(a_newcomer_waits_little_behind_short_jobs_that_were_thought_tiny, 15, clear_play)
{
    add_gpus('a', random_in(1, 3));
    double takes_s = random_scale(0.002, 0.5);
    for (int user = (int)random_below(2); user <= BOB; user++)
        add_stream((struct stream){user, {.host_s = 1e-5}, takes_s, .depth = 500});
    play_for(5 + 10 * takes_s);
    struct stream *newcomer = add_one_job(CAT, (struct ticket){.host_s = 1e-5}, 1e-4);
    play_for(2 * LINE_S + 1.5 * takes_s);
    assert_int_equal(newcomer->started, 1);
}

PROPERTY(a_user_who_submits_now_and_then_sets_off_few_recalls, 10, clear_play)
{
    add_gpus('a', random_in(1, 8));
    double takes_s = random_scale(0.05, 3);
    add_stream((struct stream){ANN, {.host_s = takes_s}, takes_s, .depth = DEEP});
    play_for(5);
    struct stream *light =
        add_stream((struct stream){BOB, {.host_s = 1e-4}, 1e-4, .depth = 1, .thinks_s = 0.5});
    play_for(100);
    assert_at_most(stream_longest_gap_s(light), 0.5 + LINE_S + 1.5 * takes_s);
    assert_at_most(world.recalls, 2.0 * (double)world.seat_count + 0.1 * (double)light->started);
}

TEST(long_lines_return_once_the_other_user_has_gone)
{
    struct seat *seat = add_gpus('a', 1);
    add_stream((struct stream){ANN, {.host_s = 1}, 1, .depth = DEEP});
    add_one_job(BOB, (struct ticket){0}, 1);
    play_for(5);
    assert_int_equal(seat->tasks, 1);
    play_for(15);
    assert_int_equal(seat->tasks, SEAT_MIN_TASKS);
}

PROPERTY(neither_idling_nor_using_an_empty_cluster_counts_later, 20, clear_play)
{
    add_gpus('a', random_in(1, 4));
    double takes_s = random_scale(0.5, 50);
    add_one_job(BOB, (struct ticket){0}, takes_s);
    if (random_below(2))
        add_one_job(BOB, (struct ticket){.gpus = 5}, takes_s);
    if (random_below(2))
        add_backlog(ANN, takes_s, 1);
    else
        add_one_job(ANN, (struct ticket){0}, 100 * takes_s);
    play_for(151 * takes_s);
    add_backlog(ANN, takes_s, 1);
    add_backlog(BOB, takes_s, 1);
    play_for(30 * takes_s);
    assert_at_most(spread_s(2), 2 * grain_s(takes_s));
}

TEST(time_spent_waiting_behind_a_long_job_is_made_up)
{
    add_gpus('a', 1);
    add_stream((struct stream){ANN, {.host_s = 1e-5}, 3600, .depth = 9});
    play_for(1);
    add_backlog(BOB, 10, 1);
    play_for(1800);
    while (play.got_s[BOB] == 0)
        play_for(100);
    play_for(1500);
    assert_true(play.got_s[ANN] == 0);
}

TEST(idle_workers_are_dealt_out_evenly_whatever_the_guesses)
{
    add_gpus('a', 9);
    for (int user = ANN; user <= CAT; user++)
        add_stream((struct stream){user, {.host_s = pow(1e4, user - 1)}, 3600, .depth = DEEP});
    play_for(100);
    assert_at_most(spread_s(3), 1e-6);
}

TEST(time_on_cpus_is_not_held_against_time_on_gpus)
{
    add_gpus('a', 1);
    add_pool('b', BACKEND_CPU, 8);
    add_stream((struct stream){ANN, {.backend = BACKEND_CPU}, 5, .depth = DEEP});
    struct stream *ann = add_stream((struct stream){ANN, .takes_s = 1, .depth = DEEP});
    struct stream *bob = add_stream((struct stream){BOB, .takes_s = 1, .depth = DEEP});
    play_for(400);
    assert_in_range(ann->started, 180, 220);
    assert_in_range(bob->started, 180, 220);
}

TEST(one_who_cannot_use_their_share_drags_no_newcomer_down)
{
    add_gpus('a', 1);
    add_pool('b', BACKEND_CUDA, 7);
    add_stream((struct stream){ANN, .takes_s = 1, .depth = DEEP});
    add_stream((struct stream){BOB, {.user_code = true}, 1, .depth = DEEP});
    play_for(1000);
    add_stream((struct stream){CAT, .takes_s = 1, .depth = DEEP});
    play_for(100);
    assert_at_most(250, play.got_s[ANN]);
    assert_at_most(90, play.got_s[BOB]);
}

static void check_none_of_its_users_is_more_urgent(const struct act *started)
{
    for (const struct act *act = play.acts; act; act = act->next)
        assert_true(act->has_started || act->ticket.share != started->ticket.share ||
                    act->ticket.priority <= started->ticket.priority);
}

PROPERTY(priority_orders_each_users_own_jobs, 20, clear_play)
{
    add_gpus('a', 1);
    double takes_s = random_scale(0.01, 10);
    for (int s = 0; s < 8; s++)
        add_stream((struct stream){s % 3,
                                   {.priority = s / 3, .host_s = takes_s},
                                   takes_s,
                                   .depth = s < 3 ? 9 : random_in(1, 3),
                                   .thinks_s = s < 3 ? 0 : takes_s * random_in(5, 30)});
    play.on_start = check_none_of_its_users_is_more_urgent;
    play_for(400 * takes_s);
    assert_at_most(300, play.starts);
}

PROPERTY(a_gang_gathers_though_its_users_other_jobs_keep_them_ahead, 20, clear_play)
{
    add_gpus('a', 4);
    add_gpus('b', 3);
    add_stream((struct stream){ANN, {.host_s = 1}, 1, .depth = DEEP});
    add_stream((struct stream){BOB, {.host_s = 1}, 1, .depth = 2, .thinks_s = 0.01});
    play_for(random_scale(5, 20));
    struct stream *gang = add_one_job(ANN, (struct ticket){.gpus = 4, .priority = 1}, 1);
    play_for(10);
    assert_int_equal(gang->started, 1);
}

TEST(a_paused_users_jobs_reserve_nothing_and_hold_nobody_up)
{
    struct seat *pool = add_gpus('a', 2);
    world.shares[ANN].paused = true;
    add_stream((struct stream){ANN, {.gpus = 2, .priority = 9}, 1, .depth = 1});
    add_stream((struct stream){ANN, {.priority = 9}, 1, .depth = 1});
    add_stream((struct stream){BOB, {.host_s = 1}, 1, .depth = DEEP});
    play_for(100);
    assert_true(play.got_s[ANN] == 0);
    assert_int_equal(pool[0].tasks + pool[1].tasks, 2 * SEAT_MIN_TASKS);
    world.shares[ANN].paused = false;
    play_for(100);
    assert_at_most(spread_s(2), 2 * grain_s(1));
}

static struct stream *add_kernels(int user, int depth)
{
    return add_stream((struct stream){
        user, {.user_code = true}, random_scale(2e-3, 2e-2), .depth = depth, .thinks_s = 1e-3});
}

PROPERTY(users_kernels_take_long_turns_at_one_worker, 8, clear_play)
{
    add_gpus('a', 1);
    int users = random_in(2, 3);
    int depth = random_below(2) ? 1 : DEEP;
    for (int user = 0; user < users; user++)
        add_kernels(user, depth);
    play_for(60);
    assert_at_most(play.new_guests, 21);
    assert_at_most(spread_s(users), 7.0);
    assert_at_most(40, all_got_s());
    for (int user = 0; user < users; user++)
        assert_at_most(stream_longest_gap_s(&play.streams[user]), 3.5 * users);
}

PROPERTY(users_kernels_keep_to_different_workers, 8, clear_play)
{
    int seats = random_in(2, 6);
    add_gpus('a', seats);
    int depth = random_below(3) ? DEEP : 1;
    add_kernels(ANN, depth);
    play_for(5);
    struct stream *late = add_kernels(BOB, depth);
    play_for(15);
    assert_at_most(stream_longest_gap_s(late), 3.5);
    play.new_guests = 0;
    play_for(30);
    /* An odd one out has to change hands. */
    assert_at_most(play.new_guests, depth == 1 || seats % 2 == 0 ? 1 : 10);
    assert_at_most(depth == 1 ? 0 : spread_s(2), 10);
}

TEST(a_turn_ends_with_its_users_last_kernel)
{
    add_gpus('a', 1);
    add_one_job(ANN, (struct ticket){.user_code = true}, 1e-3);
    struct stream *bob = add_one_job(BOB, (struct ticket){.user_code = true}, 1e-3);
    struct stream *cat = add_one_job(CAT, (struct ticket){.user_code = true}, 1e-3);
    play_for(2 * (PLAY_NEW_GUEST_S + 0.1));
    assert_int_equal(bob->started + cat->started, 2);
}

PROPERTY(whatever_the_mix_nobody_starves, 30, clear_play)
{
    int largest = random_in(2, 6);
    add_gpus('a', largest);
    add_pool('b', BACKEND_CUDA, random_in(0, largest));
    add_pool('c', BACKEND_CPU, random_in(0, 3));
    int users = random_in(2, 6);
    for (int user = 0; user < users; user++) {
        struct ticket like = {.gpus = random_below(2) ? 1 : random_in(2, largest),
                              .priority = random_in(-9, 9),
                              .user_code = random_below(3) == 0,
                              .alone = random_below(8) == 0,
                              .host_s = random_scale(1e-3, 10)};
        add_stream((struct stream){user, like, random_scale(0.1, 2),
                                   .depth = random_below(2) ? 30 : random_in(1, 3),
                                   .thinks_s = random_scale(1e-3, 1)});
        if (random_below(4) == 0)
            add_one_job(user, (struct ticket){.gpus = 7, .priority = 99}, 1);
    }
    play_for(400);
    for (size_t s = 0; s < play.stream_count; s++)
        if (play.streams[s].like.gpus <= largest)
            assert_at_most(stream_longest_gap_s(&play.streams[s]), 2 * users * grain_s(2));
}

#define IN_A_NEW_PLAY(test) cmocka_unit_test_teardown(test, clear_play)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_EACH_SEED(time_is_shared_evenly_whatever_the_lengths_guesses_and_priorities),
        WITH_EACH_SEED(a_gang_pays_for_all_its_gpus_and_gets_its_share),
        WITH_EACH_SEED(tiny_jobs_keep_long_lines_and_are_not_recalled),
        WITH_EACH_SEED(a_newcomer_is_next_though_long_jobs_are_lined_up),
        WITH_EACH_SEED(a_newcomer_waits_little_behind_short_jobs_that_were_thought_tiny),
        WITH_EACH_SEED(a_user_who_submits_now_and_then_sets_off_few_recalls),
        IN_A_NEW_PLAY(long_lines_return_once_the_other_user_has_gone),
        WITH_EACH_SEED(neither_idling_nor_using_an_empty_cluster_counts_later),
        IN_A_NEW_PLAY(time_spent_waiting_behind_a_long_job_is_made_up),
        IN_A_NEW_PLAY(idle_workers_are_dealt_out_evenly_whatever_the_guesses),
        IN_A_NEW_PLAY(time_on_cpus_is_not_held_against_time_on_gpus),
        IN_A_NEW_PLAY(one_who_cannot_use_their_share_drags_no_newcomer_down),
        WITH_EACH_SEED(priority_orders_each_users_own_jobs),
        WITH_EACH_SEED(a_gang_gathers_though_its_users_other_jobs_keep_them_ahead),
        IN_A_NEW_PLAY(a_paused_users_jobs_reserve_nothing_and_hold_nobody_up),
        WITH_EACH_SEED(users_kernels_take_long_turns_at_one_worker),
        WITH_EACH_SEED(users_kernels_keep_to_different_workers),
        IN_A_NEW_PLAY(a_turn_ends_with_its_users_last_kernel),
        WITH_EACH_SEED(whatever_the_mix_nobody_starves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
