/* Workers join, drain and die at random, while jobs come and go. After each event the cluster's
 * indexes are compared with a plain count, and no seat may be idle without a reason. */
#include "tests/unit/seeds.h"
#include "tests/unit/world.h"

#include "server/core/holders.h"

enum { POOLS = 4, ARRAYS = 3 };

static uint64_t user_count;

/* Hosts have four GPUs, in linked pairs. None has joined yet. */
static void make_pool(char name, int size)
{
    enum backend backend = random_below(4) ? BACKEND_CUDA : BACKEND_CPU;
    bool user_code = random_below(3);
    for (int rank = 0; rank < size; rank++) {
        struct seat *seat = &world.seats[world.seat_count++];
        *seat = (struct seat){.pool = {name},
                              .rank = rank,
                              .name = world.seat_count,
                              .backend = backend,
                              .user_code = user_code,
                              .site = {.host = (uint64_t)rank / 4,
                                       .gpu = (uint64_t)rank,
                                       .peer_count = 1,
                                       .peers = {{(uint64_t)rank ^ 1, true}}}};
    }
}

static bool meets(const struct seat *seat, struct need need)
{
    return seat->cluster && !seat->draining && seat->user_code >= need.user_code &&
           (need.backend == BACKEND_AUTO || need.backend == seat->backend);
}

static struct need need_of(const struct ticket *ticket)
{
    struct need need = {ticket->backend == BACKEND_AUTO ? BACKEND_CPU : ticket->backend,
                        ticket->user_code};
    FOR_EACH_SEAT (seat)
        if (ticket->backend == BACKEND_AUTO &&
            meets(seat, (struct need){BACKEND_CUDA, need.user_code}))
            need.backend = BACKEND_CUDA;
    return need;
}

static bool is_any(const struct seat *seat __attribute__((unused)))
{
    return true;
}

static bool is_vacant(const struct seat *seat)
{
    return seat->ready && seat->tasks == 0 &&
           !bits_has(world.cluster.sets[SET_RESERVED], seat->place);
}

static int most_in_a_pool(struct need need, bool (*counts)(const struct seat *))
{
    int most = 0;
    int sizes[POOLS] = {0};
    FOR_EACH_SEAT (seat)
        if (meets(seat, need) && counts(seat) && ++sizes[*seat->pool - 'a'] > most)
            most++;
    return most;
}

static void check_place(const struct seat *seat)
{
    const struct cluster *cluster = &world.cluster;
    const struct place *place = &cluster->places[seat->place];
    assert_ptr_equal(place->seat, seat);
    assert_true(place->load_s == seat->load_s);
    assert_ptr_equal(place->guest_of, seat->turn.owner);
    assert_ptr_equal(place->backlog.ticket, seat_backlog(seat).ticket);
    assert_in_range(seat->place, cluster->backend_end[seat->backend - 1],
                    cluster->backend_end[seat->backend] - 1);
    const bool is_in[] = {[SET_IDLE] = seat_state(seat) == SEAT_IDLE,
                          [SET_ROOMY] = seat_has_room(seat),
                          [SET_STUCK] = seat_backlog(seat).ticket,
                          [SET_COUNTS_ON_FIRST] = seat_counts_on_first(seat)};
    for (size_t set = 0; set < COUNT_OF(is_in); set++)
        assert_int_equal(bits_has(cluster->sets[set], seat->place), is_in[set]);
}

static void check_usage(const struct share *share, enum backend backend)
{
    struct usage counted = {0};
    FOR_EACH_SEAT (seat)
        for (int d = 0; seat->backend == backend && d < seat->tasks; d++) {
            const struct duty *duty = &seat->duties[d];
            counted.running += duty->share == share && d == 0;
            counted.lined_up += duty->share == share && d > 0;
            counted.promised_s += duty->share == share && d > 0 ? duty->expected_s : 0;
        }
    const struct usage *usage = &share->usage[backend];
    assert_int_equal(usage->running, counted.running);
    assert_int_equal(usage->lined_up, counted.lined_up);
    assert_at_most(fabs(usage->promised_s - counted.promised_s), 1e-9);
}

static void check_indexes(void)
{
    const struct cluster *cluster = &world.cluster;
    size_t held = 0;
    for (size_t i = 0; i < cluster->count; i++) {
        check_place(cluster->seats[i]);
        held += cluster->seats[i]->holdings[false].count;
    }
    for (uint64_t name = 0; name < ARRAYS; name++)
        held -= holders_of(&cluster->holders, name).count;
    assert_int_equal(held, 0);
    for (uint64_t i = 0; i < user_count * BACKEND_COUNT; i++)
        check_usage(&world.shares[i / BACKEND_COUNT], (enum backend)(i % BACKEND_COUNT));
    for (int kind = 0; kind < 2 * BACKEND_COUNT; kind++) {
        struct need need = {(enum backend)(kind / 2), kind % 2};
        assert_int_equal(cluster_largest_gang(cluster, need), most_in_a_pool(need, is_any));
        for (size_t at = 0; at < cluster->count; at++)
            assert_int_equal(bits_has(cluster_able(cluster, need), at),
                             meets(cluster->places[at].seat, need));
    }
}

static void check_placement(const struct placement *placement)
{
    const struct ticket *ticket = placement->ticket;
    int duties = 0;
    FOR_EACH_SEAT (seat)
        for (int d = 0; d < seat->tasks; d++)
            duties += seat->duties[d].ticket == ticket;
    assert_int_equal(duties, ticket->gpus);
    assert_false(ticket->share->paused);
    for (int m = 0; m < ticket->gpus; m++) {
        const struct seat *seat = placement->seats[m];
        assert_true(seat->ready && meets(seat, need_of(ticket)));
        assert_string_equal(seat->pool, placement->seats[0]->pool);
        assert_true(m == 0 || seat->place > placement->seats[m - 1]->place);
        assert_true(seat->tasks == 1 || !(ticket->alone || seat->duties[0].ticket->alone));
    }
}

static bool is_long_vacant(const struct seat *seat)
{
    return is_vacant(seat) && (!seat->turn.owner || seat->turn.used_s + 0.05 <= world.now_s);
}

static bool is_in_contest(const struct ticket *ticket)
{
    return world.cluster.contests[need_of(ticket).backend].is_on;
}

/* A last attempt may be waiting for other seats, and a kernel for the end of another's turn. */
static void check_has_no_vacancy(const struct ticket *ticket)
{
    bool takes_turns = ticket->user_code && ticket->gpus == 1 && is_in_contest(ticket);
    int vacant = most_in_a_pool(need_of(ticket), takes_turns ? is_long_vacant : is_vacant);
    assert_true(ticket->shunned[1] || ticket->share->paused || vacant < ticket->gpus);
}

static void check_nothing_waits_in_vain(void)
{
    size_t wanted = 0;
    QUEUE_FOR_EACH_LINE (line, &world.queue) {
        const struct ticket *kind = line->strands->heap[0];
        wanted += kind->gpus > 1 ? 2 * (size_t)kind->gpus : line->count;
        for (size_t s = 0; s < line->count; s++)
            for (size_t slot = 0; slot < line->strands[s].count; slot++)
                check_has_no_vacancy(line->strands[s].heap[slot]);
    }
    assert_in_range(bits_count(world.cluster.sets[SET_RESERVED], 0, world.cluster.count), 0,
                    wanted);
    FOR_EACH_SEAT (seat) {
        double ahead_s = 0;
        for (int d = 0; d < seat->tasks; ahead_s += seat->duties[d++].weight_s)
            if (ahead_s >= SEAT_BRIEF_S &&
                !(seat->duties[d].user_code && is_in_contest(seat->duties[d].ticket)))
                check_has_no_vacancy(seat->duties[d].ticket);
    }
}

static void settle(void)
{
    while (dispatch())
        check_placement(&world.placement);
    check_indexes();
    check_nothing_waits_in_vain();
}

static void take_from_seats(const struct ticket *ticket)
{
    FOR_EACH_SEAT (seat)
        for (int d = seat->tasks; d-- > 0;)
            if (seat->duties[d].ticket == ticket)
                seat_remove_duty(seat, d, world.now_s);
}

static void lose(struct seat *seat)
{
    cluster_remove(&world.cluster, seat);
    while (seat->tasks > 0) {
        struct ticket *ticket = seat->duties[0].ticket;
        take_from_seats(ticket);
        ticket->shunned[1] = ticket->shunned[0];
        ticket->shunned[0] = seat->name;
        queue_push(&world.queue, ticket);
    }
    seat->ready = seat->draining = false;
}

static void submit_any(void)
{
    struct ticket *ticket = submit(
        (struct ticket){.share = &world.shares[random_below(user_count)],
                        .gpus = random_below(6) ? 1 : 2 + (int)random_below(5),
                        .priority = random_below(5) == 0,
                        .backend = (enum backend)(random_below(2) * random_below(BACKEND_COUNT)),
                        .user_code = random_below(4) == 0,
                        .host_s = random_below(2) ? 1 : 1e-3,
                        .inputs = {{random_below(ARRAYS), 1e-4}}});
    ticket->alone = ticket->gpus > 1 || random_below(10) == 0;
}

/* Returns how many jobs that ended. */
static size_t end_first(struct seat *seat)
{
    if (seat->tasks == 0)
        return 0;
    take_from_seats(seat->duties[0].ticket);
    return 1;
}

static size_t disturb(struct seat *seat)
{
    uint64_t luck = random_below(100);
    if (!seat->cluster)
        cluster_add(&world.cluster, seat);
    else if (luck < 8)
        lose(seat);
    else if (luck < 10)
        seat_set_draining(seat, true);
    else if (luck < 12 || !seat->ready)
        seat_set_ready(seat, !seat->ready);
    else if (luck < 13)
        world.shares[random_below(user_count)].paused = random_below(2);
    else if (luck < 20)
        seat_note_age(seat, 0.02);
    else if (luck < 30)
        seat_note_holding(seat, false, random_below(ARRAYS), random_below(2));
    else
        return end_first(seat);
    return 0;
}

/* Whatever is left in the queue then, no pool can hold. */
static size_t run_dry(void)
{
    FOR_EACH_SEAT (seat)
        if (seat->cluster)
            seat_set_ready(seat, true);
    for (uint64_t user = 0; user < user_count; user++)
        world.shares[user].paused = false;
    size_t ended = 0;
    for (size_t before = SIZE_MAX; ended != before;) {
        before = ended;
        FOR_EACH_SEAT (seat) {
            world.now_s += 0.1;
            settle();
            ended += end_first(seat);
        }
    }
    QUEUE_FOR_EACH_LINE (line, &world.queue) {
        const struct ticket *head = line->strands->heap[0];
        assert_true(most_in_a_pool(need_of(head), is_any) < head->gpus);
        for (size_t s = 0; s < line->count; s++)
            ended += line->strands[s].count;
    }
    return ended;
}

static void churn(void)
{
    int largest_pool = random_below(10) ? 7 : 39;
    for (int pool = 0; pool < POOLS; pool++)
        make_pool((char)('a' + pool), random_in(1, largest_pool));
    size_t ended = 0;
    while (world.ticket_count < COUNT_OF(world.tickets)) {
        world.now_s += random_scale(1e-5, random_below(30) ? 0.1 : 100);
        if (random_below(4) == 0)
            for (uint64_t n = random_below(20) ? 1 : 20; n-- > 0;)
                if (world.ticket_count < COUNT_OF(world.tickets))
                    submit_any();
        ended += disturb(&world.seats[random_below(world.seat_count)]);
        settle();
    }
    assert_int_equal(ended + run_dry(), world.ticket_count);
}

PROPERTY(whatever_comes_and_goes_the_indexes_hold_and_no_job_waits_in_vain, 12, clear_world)
{
    user_count = 1;
    churn();
}

PROPERTY(the_same_holds_among_several_users, 12, clear_world)
{
    user_count = (uint64_t)random_in(2, 6);
    churn();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_EACH_SEED(whatever_comes_and_goes_the_indexes_hold_and_no_job_waits_in_vain),
        WITH_EACH_SEED(the_same_holds_among_several_users),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
