#include "server/core/schedule.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "server/core/heads.h"
#include "server/core/holders.h"
#include "server/core/pick.h"
#include "server/core/stragglers.h"
#include "server/core/turns.h"

/* How often a contest's lines are searched for late jobs. */
#define REVIEW_S 0.015

/* One pass over the heads of the queue's lines, in their order. */
struct pass {
    struct cluster *cluster;
    struct stragglers stragglers[BACKEND_COUNT];

    /* While a job waits for idle workers, lesser jobs may not keep busy ones from draining. */
    bool someone_waits[BACKEND_COUNT];

    bool has_begun[BACKEND_COUNT]; /* It has looked at a job for that back end. */
    bool met_keepers;              /* The last job was kept from a seat that has room. */

    /* Seats that a job could start on, though it holds out for better. They are its own unless
     * a job of its priority, or another user's, has a use for them. */
    struct placement *makeshift;
};

/* Time, for a job that waits: in one spell, every seat could have started two others. */
static uint64_t spells_waited(const struct cluster *cluster, const struct ticket *ticket)
{
    return ticket->waits ? (cluster->placements - ticket->waits_since) / (2 * cluster->count) : 0;
}

static bool is_shunned(const struct ticket *ticket, uint64_t name)
{
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(ticket->shunned); i++)
        found |= ticket->shunned[i] && ticket->shunned[i] == name;
    return found;
}

/* The seats that the job may count on. It shuns none if it could not run without them. */
static void find_open(struct cluster *cluster, const struct ticket *ticket, const uint64_t *able)
{
    uint64_t *open = cluster->sets[SET_OPEN];
    if (ticket->shunned[0]) {
        for (size_t at = 0; at < cluster->count; at++)
            bits_put(open, at, bits_has(able, at) && !is_shunned(ticket, cluster->places[at].name));
        if (cluster_most_in_a_pool(cluster, open) >= (size_t)ticket->gpus)
            able = open;
    }
    bits_subtract(open, able, cluster->sets[SET_RESERVED], cluster->count);
}

static enum distance pick_idle(struct cluster *cluster, const uint64_t *among,
                               struct placement *placement)
{
    uint64_t *idle = cluster->sets[SET_CANDIDATES];
    bits_intersect(idle, among, cluster->sets[SET_IDLE], cluster->count);
    bits_subtract(idle, idle, cluster->sets[SET_RESERVED], cluster->count);
    return pick_closest(cluster, idle, placement->ticket->gpus, placement->seats);
}

static struct seat *least_loaded(const struct cluster *cluster, const uint64_t *among)
{
    const struct place *best = NULL;
    BITS_FOR_EACH (at, among, 0, cluster->count)
        if (!best || cluster->places[at].load_s < best->load_s)
            best = &cluster->places[at];
    return best ? best->seat : NULL;
}

/* Of `best` and the seats that hold some of the job's inputs, where it should be done soonest. */
static struct seat *nearest_to_data(const struct cluster *cluster, const struct ticket *ticket,
                                    const uint64_t *among, struct seat *best)
{
    double longest_line_s = best->tasks == 0 ? SEAT_BRIEF_S : INFINITY;
    double best_s = best->load_s - seat_saving_s(best, ticket);
    double reading_s = 0;
    for (size_t i = 0; i < TICKET_MAX_INPUTS; i++)
        reading_s += ticket->inputs[i].reading_s;
    double least_s = best->load_s - reading_s;
    for (size_t i = 0; i < TICKET_MAX_INPUTS && ticket->inputs[i].reading_s > 0; i++) {
        struct holders holders = holders_of(&cluster->holders, ticket->inputs[i].name);
        for (size_t h = 0; h < holders.count && best_s > least_s; h++) {
            struct seat *seat = holders.seats[h];
            if (!bits_has(among, seat->place) || seat->load_s >= longest_line_s)
                continue;
            double wait_s = seat->load_s - seat_saving_s(seat, ticket);
            if (wait_s < best_s) {
                best = seat;
                best_s = wait_s;
            }
        }
    }
    return best;
}

/* For a job of one GPU. The `idle` seat, if any, comes first unless a brief wait spares more
 * reading. */
static struct seat *choose_seat(const struct pass *pass, const struct ticket *ticket,
                                enum backend backend, const uint64_t *open, struct seat *idle)
{
    struct cluster *cluster = pass->cluster;
    uint64_t *among = cluster->sets[SET_CANDIDATES];
    bool may_line_up = !ticket->alone && !pass->someone_waits[backend];
    bits_intersect(among, open, cluster->sets[may_line_up ? SET_ROOMY : SET_IDLE], cluster->count);
    stragglers_keep_clear(cluster, &pass->stragglers[backend], ticket, among);
    struct seat *best = idle ? idle : least_loaded(cluster, among);
    return best ? nearest_to_data(cluster, ticket, among, best) : NULL;
}

/* For a job that would have to replace the guests in SET_FOREIGN. A brief wait costs far less. */
static struct seat *choose_own_seat(const struct pass *pass, struct placement *placement,
                                    enum backend backend)
{
    struct cluster *cluster = pass->cluster;
    const struct ticket *ticket = placement->ticket;
    uint64_t *own = cluster->sets[SET_FOREIGN];
    bits_subtract(own, cluster->sets[SET_OPEN], own, cluster->count);
    struct seat *idle =
        pick_idle(cluster, own, placement) < DISTANCE_COUNT ? *placement->seats : NULL;
    struct seat *seat = choose_seat(pass, ticket, backend, own, idle);
    return seat && (idle || seat->expected_s < SEAT_BRIEF_S) ? seat : NULL;
}

static void mark_reserved(struct cluster *cluster, struct seat *const *seats, int count)
{
    for (int m = 0; m < count; m++)
        bits_put(cluster->sets[SET_RESERVED], seats[m]->place, true);
}

/* At first the closest seats. But one long job may hold those up for hours, so after a spell it
 * takes any of the pool that is nearest to ready, and in each spell tries another pool as well. */
static bool reserve(struct cluster *cluster, struct ticket *ticket, struct seat **seats)
{
    uint64_t *open = cluster->sets[SET_OPEN];
    uint64_t spells = spells_waited(cluster, ticket);
    if (ticket->gpus == 1) {
        size_t at = bits_next(open, 0, cluster->count);
        if (at == cluster->count)
            return false;
        seats[0] = cluster->places[at].seat;
    } else if (spells == 0 ? pick_closest(cluster, open, ticket->gpus, seats) == DISTANCE_COUNT
                           : !pick_soonest(cluster, open, ticket->gpus, seats)) {
        return false;
    }
    mark_reserved(cluster, seats, ticket->gpus);
    if (ticket->gpus > 1 && spells > 0 && pick_in_turn(cluster, open, ticket->gpus, spells, seats))
        mark_reserved(cluster, seats, ticket->gpus);
    if (!ticket->waits)
        ticket->waits_since = cluster->placements;
    ticket->waits = true;
    return true;
}

/* Its line stays closed, or the next job would be stuck in its place. */
static bool rescue(struct cluster *cluster, const struct stragglers *stragglers,
                   struct placement *placement)
{
    if (!stragglers_can_move(cluster, stragglers))
        return false;
    placement->ticket = stragglers->first->backlog.ticket;
    placement->seats[0] = stragglers->first->seat;
    seat_close_line(placement->seats[0]);
    return true;
}

enum offer { OFFER_NONE, OFFER_MAKESHIFT, OFFER_GOOD };

/* Idle seats are a makeshift if busy ones lie closer together, or if the job has lost one of them.
 * It stakes no last attempt on those. */
static enum offer offer_idle(struct cluster *cluster, const uint64_t *able,
                             struct placement *placement)
{
    const struct ticket *ticket = placement->ticket;
    const uint64_t *open = cluster->sets[SET_OPEN];
    enum offer lesser = spells_waited(cluster, ticket) == 0 ? OFFER_MAKESHIFT : OFFER_GOOD;
    enum distance distance = pick_idle(cluster, open, placement);
    if (distance == DISTANCE_NVLINK)
        return OFFER_GOOD;
    if (distance < DISTANCE_COUNT)
        return pick_closest(cluster, open, ticket->gpus, NULL) < distance ? lesser : OFFER_GOOD;
    bool may_return = ticket->shunned[0] && !ticket->shunned[COUNT_OF(ticket->shunned) - 1];
    return may_return && pick_idle(cluster, able, placement) < DISTANCE_COUNT ? lesser : OFFER_NONE;
}

/* Others' jobs may take the seats that a job gathers whenever its user is ahead of them, as its own
 * lesser jobs may keep it. So one that has waited a spell, and then goes first, stays first. */
static void wait_for_seats(struct pass *pass, struct ticket *ticket, enum backend backend,
                           struct seat **seats)
{
    struct cluster *cluster = pass->cluster;
    bool is_contest = cluster->contests[backend].is_on;
    if (!reserve(cluster, ticket, seats) || (is_contest && !ticket->alone))
        return;
    pass->someone_waits[backend] = true;
    if (is_contest && !pass->has_begun[backend] && spells_waited(cluster, ticket) > 0)
        ticket->share->senior = ticket;
}

/* Whether one of its user's own seats takes it. If not, SET_OPEN has lost those that are kept. */
static bool stays_with_its_guest(struct pass *pass, struct placement *placement,
                                 enum backend backend)
{
    struct cluster *cluster = pass->cluster;
    const struct ticket *ticket = placement->ticket;
    if (!ticket->user_code || ticket->gpus > 1 || !cluster->guests_differ)
        return false;
    pass->met_keepers = turns_keep_clear(cluster, ticket, cluster->sets[SET_OPEN]);
    if (bits_next(cluster->sets[SET_FOREIGN], 0, cluster->count) == cluster->count)
        return false;
    placement->seats[0] = choose_own_seat(pass, placement, backend);
    return placement->seats[0] != NULL;
}

static enum decision consider(struct pass *pass, struct ticket *ticket, struct placement *placement)
{
    struct cluster *cluster = pass->cluster;
    struct need need = cluster_need_of(cluster, ticket);
    const struct stragglers *stragglers = &pass->stragglers[need.backend];
    if (stragglers->first && ticket_goes_before(stragglers->first->backlog.ticket, ticket) &&
        rescue(cluster, stragglers, placement))
        return DECISION_RECALL;

    const uint64_t *able = cluster_able(cluster, need);
    const uint64_t *open = cluster->sets[SET_OPEN];
    find_open(cluster, ticket, able);
    placement->ticket = ticket;
    if (stays_with_its_guest(pass, placement, need.backend))
        return DECISION_PLACE;
    enum offer offer = offer_idle(cluster, able, placement);
    struct ticket *usurper =
        offer == OFFER_NONE
            ? stragglers_find_usurper(cluster, stragglers, ticket, open, placement->seats)
            : NULL;
    if (usurper) {
        placement->ticket = usurper;
        return DECISION_RECALL;
    }
    struct seat *seat = ticket->gpus == 1
                            ? choose_seat(pass, ticket, need.backend, open,
                                          offer == OFFER_GOOD ? *placement->seats : NULL)
                            : NULL;
    if (seat)
        placement->seats[0] = seat;
    if (seat || offer == OFFER_GOOD)
        return DECISION_PLACE;
    if (offer == OFFER_MAKESHIFT && !pass->makeshift->ticket)
        *pass->makeshift = *placement;
    wait_for_seats(pass, ticket, need.backend, placement->seats);
    pass->has_begun[need.backend] = true;
    return DECISION_NONE;
}

static bool outranks(const struct ticket *a, const struct ticket *b)
{
    return a->share == b->share && a->priority > b->priority;
}

static enum decision consider_heads(struct pass *pass, const struct queue *queue,
                                    struct placement *placement)
{
    const struct placement *makeshift = pass->makeshift;
    struct heads heads;
    heads_find(queue, pass->cluster, &heads);
    for (struct ticket *ticket = NULL; (ticket = heads_take(&heads));) {
        if (makeshift->ticket && outranks(makeshift->ticket, ticket))
            break;
        pass->met_keepers = false;
        enum decision decision = consider(pass, ticket, placement);
        if (decision != DECISION_NONE)
            return decision;
        if (pass->met_keepers)
            heads_add_keeper(queue, pass->cluster, &heads);
        pass->cluster->turn_is_awaited |= pass->met_keepers;
    }
    if (!makeshift->ticket)
        return DECISION_NONE;
    *placement = *makeshift;
    return DECISION_PLACE;
}

static enum decision decide(const struct queue *queue, struct cluster *cluster,
                            struct placement *placement)
{
    placement->ticket = stragglers_find_late(cluster, placement->seats);
    if (placement->ticket)
        return DECISION_RECALL;

    struct placement makeshift;
    makeshift.ticket = NULL;
    struct pass pass = {.cluster = cluster, .makeshift = &makeshift};
    stragglers_find(cluster, pass.stragglers);
    memset(cluster->sets[SET_RESERVED], 0, BITS_WORDS(cluster->count) * sizeof(uint64_t));
    enum decision decision = consider_heads(&pass, queue, placement);
    if (decision != DECISION_NONE)
        return decision;

    for (int backend = 0; backend < BACKEND_COUNT; backend++)
        if (rescue(cluster, &pass.stragglers[backend], placement))
            return DECISION_RECALL;
    placement->ticket = stragglers_find_movable(cluster, placement->seats);
    if (!placement->ticket)
        return DECISION_NONE;
    seat_close_line(placement->seats[0]);
    return DECISION_RECALL;
}

static int compare_places(const void *a, const void *b)
{
    size_t left = (*(struct seat *const *)a)->place;
    size_t right = (*(struct seat *const *)b)->place;
    return (left > right) - (left < right);
}

enum decision schedule_next(const struct queue *queue, struct cluster *cluster,
                            struct placement *placement)
{
    cluster->turn_is_awaited = false;
    enum decision decision = cluster->count > 0 ? decide(queue, cluster, placement) : DECISION_NONE;
    if (decision != DECISION_PLACE)
        return decision;
    qsort(placement->seats, (size_t)placement->ticket->gpus, sizeof(struct seat *), compare_places);
    enum backend backend = placement->seats[0]->backend;
    contest_serve(cluster, backend, &placement->ticket->share->usage[backend]);
    return decision;
}

void schedule_advance(struct queue *queue, struct cluster *cluster, double now_s)
{
    cluster->now_s = now_s;
    contests_advance(queue, cluster);
    bool is_due = queue->outranks_lined_up || now_s >= cluster->review_s + REVIEW_S;
    queue->outranks_lined_up = false;
    for (int backend = 0; backend < BACKEND_COUNT; backend++)
        is_due |= cluster->contests[backend].has_just_begun;
    if (is_due && contests_have_lines(cluster)) {
        cluster->unreviewed = cluster->count;
        cluster->review_s = now_s;
    }
}

bool schedule_needs_watch(const struct cluster *cluster)
{
    return bits_next(cluster->sets[SET_COUNTS_ON_FIRST], 0, cluster->count) < cluster->count ||
           cluster->turn_is_awaited || contests_have_lines(cluster);
}
