/* A queue and a cluster, driven as the daemon drives them. */
#ifndef WARPQ_TESTS_UNIT_WORLD_H
#define WARPQ_TESTS_UNIT_WORLD_H

#include "tests/unit/unit.h"

#include "server/core/schedule.h"

static struct world {
    struct queue queue;
    struct cluster cluster;
    struct seat seats[160];
    struct ticket tickets[512];
    struct share shares[8]; /* A ticket is the first's, unless it names another. */
    double now_s;
    size_t seat_count, ticket_count, recalls;
    struct placement placement;
} world;

#define FOR_EACH_SEAT(seat_)                                                                       \
    for (struct seat * (seat_) = world.seats; (seat_) < world.seats + world.seat_count; (seat_)++)

static inline int clear_world(void **state __attribute__((unused)))
{
    for (const struct line *line = NULL; (line = queue_line_from(&world.queue, 0));)
        queue_remove(&world.queue, line->strands[0].heap[0]);
    while (world.cluster.count > 0)
        cluster_remove(&world.cluster, world.cluster.seats[0]);
    world = (struct world){0};
    return 0;
}

static inline struct seat *add_pool(char name, enum backend backend, int size)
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
static inline struct ticket *submit(struct ticket wanted)
{
    struct ticket *ticket = &world.tickets[world.ticket_count];
    *ticket = wanted;
    ticket->share = wanted.share ? wanted.share : world.shares;
    ticket->alone = true;
    ticket->seq = (int64_t)world.ticket_count++;
    queue_push(&world.queue, ticket);
    return ticket;
}

static inline struct ticket *line_up(int64_t priority, double seconds)
{
    struct ticket *ticket =
        submit((struct ticket){.gpus = 1, .priority = priority, .host_s = seconds});
    ticket->alone = false;
    return ticket;
}

static inline void let_go(struct seat *seat, struct ticket *ticket)
{
    for (int d = seat->tasks; d-- > 0;)
        if (seat->duties[d].ticket == ticket)
            seat_remove_duty(seat, d, world.now_s);
    queue_push(&world.queue, ticket);
    assert_true(world.recalls++ < 10000);
}

static inline void place(const struct placement *placement)
{
    queue_remove(&world.queue, placement->ticket);
    for (int m = 0; m < placement->ticket->gpus; m++)
        seat_add_duty(placement->seats[m], placement->ticket, world.cluster.placements,
                      world.now_s);
    world.cluster.placements++;
}

/* Does what the daemon does, until the next placement. Workers hand recalled tasks back at once. */
static inline struct ticket *dispatch(void)
{
    struct placement *placement = &world.placement;
    enum decision decision = DECISION_NONE;
    schedule_advance(&world.queue, &world.cluster, world.now_s);
    while ((decision = schedule_next(&world.queue, &world.cluster, placement)) == DECISION_RECALL)
        let_go(placement->seats[0], placement->ticket);
    if (decision == DECISION_NONE)
        return NULL;
    place(placement);
    return placement->ticket;
}

static inline void dispatch_all(void)
{
    while (dispatch()) {
    }
}

static inline void occupy(struct seat *seat)
{
    static struct ticket other = {.share = world.shares, .gpus = 1, .alone = true};
    seat_add_duty(seat, &other, world.cluster.placements, world.now_s);
}

static inline void finish(struct seat *seat)
{
    seat_remove_duty(seat, 0, world.now_s);
}

#define IN_A_NEW_WORLD(test) cmocka_unit_test_teardown(test, clear_world)

#endif
