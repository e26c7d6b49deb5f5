/* Which seats a gang gets, and how it waits for them. */
#include "tests/unit/world.h"

#include "proto/json.h"

/* How a pool's ranks lie: so many to an NVLink island, to a group of peers, and to a host. */
struct board {
    int island, peers, host;
};

static enum distance distance_on(struct board board, int a, int b)
{
    if (a / board.host != b / board.host)
        return DISTANCE_NETWORK;
    if (a / board.peers != b / board.peers)
        return DISTANCE_HOST;
    return a / board.island != b / board.island ? DISTANCE_PEER : DISTANCE_NVLINK;
}

static struct site site_on(struct board board, char pool, int gpu)
{
    json_t *peers = json_array();
    json_t *nvlink_peers = json_array();
    for (int other = gpu - gpu % board.peers; other / board.peers == gpu / board.peers; other++) {
        if (other != gpu)
            json_array_append_new(peers, json_sprintf("%c%d", pool, other));
        if (other != gpu && distance_on(board, gpu, other) == DISTANCE_NVLINK)
            json_array_append_new(nvlink_peers, json_sprintf("%c%d", pool, other));
    }
    json_t *identity = json_pack(
        "{s:o, s:{s:o, s:o, s:o}}", "host", json_sprintf("%c%d", pool, gpu / board.host), "gpu",
        "uuid", json_sprintf("%c%d", pool, gpu), "peers", peers, "nvlink_peers", nvlink_peers);
    struct site site = site_of(identity);
    json_decref(identity);
    return site;
}

/* They are returned in the board's order. Their ranks go up by `stride`, and wrap around. */
static struct seat *add_board(char pool, struct board board, int size, int stride)
{
    struct seat *first = &world.seats[world.seat_count];
    for (int gpu = 0; gpu < size; gpu++) {
        struct seat *seat = &world.seats[world.seat_count++];
        *seat = (struct seat){.pool = {pool},
                              .rank = gpu * stride % size,
                              .name = world.seat_count,
                              .backend = BACKEND_CUDA,
                              .site = site_on(board, pool, gpu),
                              .ready = true};
        cluster_add(&world.cluster, seat);
    }
    return first;
}

static const struct board pairs = {.island = 2, .peers = 4, .host = 8};
static const struct board quads = {.island = 4, .peers = 4, .host = 4};

/* A bit for each seat of the last placement, counted from `first`. */
static uint64_t placed_on(const struct seat *first)
{
    uint64_t mask = 0;
    for (int m = 0; m < world.placement.ticket->gpus; m++) {
        assert_in_range(world.placement.seats[m] - first, 0, 63);
        mask |= (uint64_t)1 << (world.placement.seats[m] - first) % 64;
    }
    return mask;
}

static void occupy_all(struct seat *first, uint64_t mask)
{
    BITS_FOR_EACH (i, &mask, 0, 64)
        occupy(&first[i]);
}

static void finish_all(struct seat *first, uint64_t mask)
{
    BITS_FOR_EACH (i, &mask, 0, 64)
        finish(&first[i]);
}

static enum distance spread_of(struct board board, uint64_t mask)
{
    return distance_on(board, __builtin_ctzll(mask), 63 - __builtin_clzll(mask));
}

TEST(a_gang_lies_as_close_as_any_choice_of_idle_seats_could)
{
    enum { SIZE = 16, ALL = (1 << SIZE) - 1 };
    struct seat *pool = add_board('a', pairs, SIZE, 5);
    for (int round = 0; round < 500; round++) {
        uint64_t idle = 1 + random_below(ALL);
        int gpus = 1 + (int)random_below((uint64_t)__builtin_popcountll(idle));
        enum distance best = DISTANCE_COUNT;
        for (uint64_t some = idle; some; some = (some - 1) & idle)
            if (__builtin_popcountll(some) == gpus && spread_of(pairs, some) < best)
                best = spread_of(pairs, some);

        occupy_all(pool, ALL & ~idle);
        submit((struct ticket){.gpus = gpus});
        assert_non_null(dispatch());
        uint64_t placed = placed_on(pool);
        assert_int_equal(__builtin_popcountll(placed & idle), gpus);
        assert_int_equal(spread_of(pairs, placed), best);
        finish_all(pool, placed | (ALL & ~idle));
    }
}

TEST(a_gang_never_spans_pools)
{
    struct seat *one = add_board('a', quads, 4, 1);
    struct seat *other = add_board('b', quads, 4, 1);
    occupy_all(one, 0x3);
    occupy_all(other, 0x3);
    struct ticket *gang = submit((struct ticket){.gpus = 3});
    assert_null(dispatch());
    finish(other);
    assert_ptr_equal(dispatch(), gang);
    assert_int_equal(placed_on(other), 0xd);
}

TEST(a_gang_spans_the_fewest_hosts_and_has_each_hosts_members_side_by_side)
{
    struct seat *pool = add_board('a', quads, 16, 3);
    occupy_all(pool, 0x0713);
    submit((struct ticket){.gpus = 6});
    assert_non_null(dispatch());
    assert_int_equal(placed_on(pool), 0xf00c);
    int crossings = 0;
    for (int m = 1; m < 6; m++)
        crossings += world.placement.seats[m]->site.host != world.placement.seats[m - 1]->site.host;
    assert_int_equal(crossings, 1);
}

TEST(small_jobs_fill_one_host_and_leave_the_others_whole)
{
    struct seat *pool = add_board('a', quads, 148, 1);
    occupy(&pool[65]);
    for (int i = 0; i < 3; i++) {
        line_up(0, 1);
        assert_non_null(dispatch());
        assert_in_range(world.placement.seats[0] - pool, 64, 67);
    }
    for (int i = 0; i < 36; i++) {
        submit((struct ticket){.gpus = 4});
        assert_non_null(dispatch());
        assert_ptr_equal(world.placement.seats[3], world.placement.seats[0] + 3);
        assert_int_equal((world.placement.seats[0] - pool) % 4, 0);
    }
}

TEST(a_link_counts_only_if_both_ends_claim_it)
{
    struct site first = site_on(pairs, 'a', 0);
    struct site second = site_on(pairs, 'a', 1);
    assert_int_equal(site_distance(&first, &second), DISTANCE_NVLINK);
    second.peer_count = 0;
    assert_int_equal(site_distance(&first, &second), DISTANCE_HOST);
}

TEST(a_gang_holds_out_for_one_host_while_others_can_use_the_scattered_seats)
{
    struct seat *pool = add_board('a', quads, 12, 1);
    occupy_all(pool, 0x331);
    struct ticket *gang = submit((struct ticket){.gpus = 4});
    for (int i = 0; i < 9; i++)
        submit((struct ticket){.gpus = 1});
    for (int i = 0; i < 4; i++) {
        assert_ptr_not_equal(dispatch(), gang);
        assert_true(placed_on(pool) & 0xcc0);
    }
    assert_null(dispatch());
    finish(pool);
    assert_ptr_equal(dispatch(), gang);
    assert_int_equal(placed_on(pool), 0xf);
}

TEST(it_does_not_hold_out_for_the_sake_of_a_lower_priority)
{
    occupy_all(add_board('a', quads, 8, 1), 0x31);
    struct ticket *gang = submit((struct ticket){.gpus = 4, .priority = 1});
    submit((struct ticket){.gpus = 1});
    assert_ptr_equal(dispatch(), gang);
}

TEST(two_waiting_gangs_reserve_different_seats)
{
    struct seat *pool = add_board('a', quads, 8, 1);
    occupy_all(pool, 0xff);
    struct ticket *first = submit((struct ticket){.gpus = 4});
    struct ticket *second = submit((struct ticket){.gpus = 3});
    submit((struct ticket){.gpus = 1});
    finish_all(pool, 0x13);
    assert_null(dispatch());
    finish_all(pool, 0x0c);
    assert_ptr_equal(dispatch(), first);
    assert_null(dispatch());
    finish_all(pool, 0x60);
    assert_ptr_equal(dispatch(), second);
}

/* Jobs of one GPU keep coming, and every seat but the `endless` ends one in its turn. */
static void assert_starts_amid_small_jobs(int gpus, uint64_t endless)
{
    occupy_all(world.seats, ((uint64_t)1 << world.seat_count) - 1);
    struct ticket *gang = submit((struct ticket){.gpus = gpus});
    for (size_t turn = 0; turn < 400; turn++) {
        size_t at = turn % world.seat_count;
        line_up(0, 1);
        if (world.seats[at].tasks > 0 && !bits_has(&endless, at))
            finish(&world.seats[at]);
        for (struct ticket *placed = NULL; (placed = dispatch());)
            if (placed == gang)
                return;
    }
    fail_msg("the gang starved");
}

TEST(a_gang_is_not_starved_though_each_host_has_an_endless_job)
{
    add_board('a', quads, 16, 1);
    assert_starts_amid_small_jobs(4, 0x1111);
}

TEST(a_gang_is_not_starved_though_its_first_pool_has_an_endless_job)
{
    add_board('a', quads, 4, 1);
    add_board('b', quads, 4, 1);
    add_board('c', quads, 4, 1);
    assert_starts_amid_small_jobs(4, 0x011);
}

TEST(a_gang_that_no_pool_can_hold_reserves_nothing)
{
    struct seat *pool = add_board('a', quads, 4, 1);
    add_board('b', quads, 4, 1);
    submit((struct ticket){.gpus = 5, .priority = 9});
    struct ticket *gang = submit((struct ticket){.gpus = 4});
    assert_ptr_equal(dispatch(), gang);
    assert_int_equal(placed_on(pool), 0xf);
}

TEST(a_reservation_moves_when_one_of_its_seats_drains)
{
    struct seat *one = add_board('a', quads, 4, 1);
    struct seat *other = add_board('b', quads, 4, 1);
    occupy_all(one, 0x1);
    occupy_all(other, 0xf);
    submit((struct ticket){.gpus = 4});
    struct ticket *small = submit((struct ticket){.gpus = 1});
    assert_null(dispatch());
    seat_set_draining(&one[1], true);
    assert_ptr_equal(dispatch(), small);
    assert_true(placed_on(one) & 0xc);
}

TEST(a_job_avoids_the_seats_that_it_has_lost)
{
    struct seat *pool = add_board('a', quads, 4, 1);
    submit((struct ticket){.gpus = 2, .shunned = {pool[0].name, pool[2].name}});
    assert_non_null(dispatch());
    assert_int_equal(placed_on(pool), 0xa);
}

TEST(it_returns_to_one_rather_than_wait_but_not_for_its_last_attempt)
{
    struct seat *pool = add_board('a', quads, 4, 1);
    occupy_all(pool, 0xe);
    struct ticket *once = submit((struct ticket){.gpus = 1, .shunned = {pool[0].name}});
    assert_ptr_equal(dispatch(), once);
    finish(pool);

    struct ticket *twice =
        submit((struct ticket){.gpus = 1, .shunned = {pool[0].name, pool[0].name}});
    struct ticket *other = submit((struct ticket){.gpus = 1});
    assert_ptr_equal(dispatch(), other);
    finish(pool);
    assert_null(dispatch());
    finish(&pool[3]);
    assert_ptr_equal(dispatch(), twice);
    assert_int_equal(placed_on(pool), 0x8);
}

TEST(a_last_attempt_that_waits_holds_up_no_job_that_could_return)
{
    struct seat *pool = add_board('a', quads, 3, 1);
    occupy(&pool[0]);
    submit((struct ticket){.gpus = 1, .shunned = {pool[1].name, pool[2].name}});
    struct ticket *once = submit((struct ticket){.gpus = 1, .shunned = {pool[1].name}});
    assert_ptr_equal(dispatch(), once);
    assert_int_equal(placed_on(pool), 0x4);
}

TEST(it_returns_for_its_last_attempt_too_if_it_could_not_run_otherwise)
{
    struct seat *pool = add_board('a', quads, 4, 1);
    struct ticket *gang =
        submit((struct ticket){.gpus = 4, .shunned = {pool[0].name, pool[1].name}});
    assert_ptr_equal(dispatch(), gang);
}

TEST(seats_that_come_and_go_leave_the_zones_right)
{
    enum { SIZE = 16 };
    struct seat *pool = add_board('a', pairs, SIZE, 7);
    for (int round = 0; round < 300; round++) {
        struct seat *seat = &pool[random_below(SIZE)];
        if (seat->cluster)
            cluster_remove(&world.cluster, seat);
        else
            cluster_add(&world.cluster, seat);
        const struct place *places = world.cluster.places;
        for (size_t a = 0; a < world.cluster.count; a++) {
            for (size_t b = a + 1; b < world.cluster.count; b++) {
                enum distance distance = DISTANCE_NVLINK;
                while (places[a].zone_end[distance] <= b)
                    distance++;
                assert_int_equal(distance, distance_on(pairs, (int)(places[a].seat - pool),
                                                       (int)(places[b].seat - pool)));
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_A_NEW_WORLD(a_gang_lies_as_close_as_any_choice_of_idle_seats_could),
        IN_A_NEW_WORLD(a_gang_never_spans_pools),
        IN_A_NEW_WORLD(a_gang_spans_the_fewest_hosts_and_has_each_hosts_members_side_by_side),
        IN_A_NEW_WORLD(small_jobs_fill_one_host_and_leave_the_others_whole),
        IN_A_NEW_WORLD(a_link_counts_only_if_both_ends_claim_it),
        IN_A_NEW_WORLD(a_gang_holds_out_for_one_host_while_others_can_use_the_scattered_seats),
        IN_A_NEW_WORLD(it_does_not_hold_out_for_the_sake_of_a_lower_priority),
        IN_A_NEW_WORLD(two_waiting_gangs_reserve_different_seats),
        IN_A_NEW_WORLD(a_gang_is_not_starved_though_each_host_has_an_endless_job),
        IN_A_NEW_WORLD(a_gang_is_not_starved_though_its_first_pool_has_an_endless_job),
        IN_A_NEW_WORLD(a_gang_that_no_pool_can_hold_reserves_nothing),
        IN_A_NEW_WORLD(a_reservation_moves_when_one_of_its_seats_drains),
        IN_A_NEW_WORLD(a_job_avoids_the_seats_that_it_has_lost),
        IN_A_NEW_WORLD(it_returns_to_one_rather_than_wait_but_not_for_its_last_attempt),
        IN_A_NEW_WORLD(a_last_attempt_that_waits_holds_up_no_job_that_could_return),
        IN_A_NEW_WORLD(it_returns_for_its_last_attempt_too_if_it_could_not_run_otherwise),
        IN_A_NEW_WORLD(seats_that_come_and_go_leave_the_zones_right),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
