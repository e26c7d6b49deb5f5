#include "server/core/stragglers.h"

static bool goes_before(const struct place *a, const struct place *b)
{
    return !b || urgency_exceeds(a->backlog.urgency, b->backlog.urgency);
}

static struct stragglers find_among(const struct cluster *cluster, size_t first, size_t end)
{
    struct stragglers found = {.lowest_priority = INT64_MAX};
    BITS_FOR_EACH (at, cluster->sets[SET_STUCK], first, end) {
        const struct place *place = &cluster->places[at];
        if (place->backlog.lowest_priority < found.lowest_priority)
            found.lowest_priority = place->backlog.lowest_priority;
        if (!goes_before(place, found.second))
            continue;
        bool is_first = goes_before(place, found.first);
        found.second = is_first ? found.first : place;
        found.first = is_first ? place : found.first;
    }
    return found;
}

void stragglers_find(const struct cluster *cluster, struct stragglers by_backend[BACKEND_COUNT])
{
    for (int backend = 0; backend < BACKEND_COUNT; backend++) {
        size_t first = backend > 0 ? cluster->backend_end[backend - 1] : 0;
        size_t end = cluster->contests[backend].is_on ? first : cluster->backend_end[backend];
        by_backend[backend] = find_among(cluster, first, end);
    }
}

static const uint64_t *able_to_take(const struct cluster *cluster, const struct place *straggler)
{
    return cluster_able(
        cluster, (struct need){straggler->seat->backend, straggler->backlog.ticket->user_code});
}

static const uint64_t *find_vacant(struct cluster *cluster)
{
    uint64_t *vacant = cluster->sets[SET_CANDIDATES];
    bits_subtract(vacant, cluster->sets[SET_IDLE], cluster->sets[SET_RESERVED], cluster->count);
    return vacant;
}

bool stragglers_can_move(struct cluster *cluster, const struct stragglers *stragglers)
{
    return stragglers->first &&
           cluster_first_of(cluster, find_vacant(cluster),
                            able_to_take(cluster, stragglers->first)) < cluster->count;
}

static bool could_start(const struct cluster *cluster, const struct ticket *ticket,
                        const uint64_t *vacant)
{
    struct need need = cluster_need_of(cluster, ticket);
    /* In a contest its wait is short, and no longer than a new guest might take. */
    if (ticket->user_code && cluster->contests[need.backend].is_on)
        return false;
    return cluster_first_of(cluster, vacant, cluster_able(cluster, need)) < cluster->count;
}

struct ticket *stragglers_find_movable(struct cluster *cluster, struct seat **seat)
{
    const uint64_t *vacant = find_vacant(cluster);
    if (bits_next(vacant, 0, cluster->count) == cluster->count)
        return NULL;
    struct ticket *best = NULL;
    BITS_FOR_EACH (at, cluster->sets[SET_STUCK], 0, cluster->count) {
        const struct place *place = &cluster->places[at];
        for (int d = place->backlog.from; d < place->seat->tasks; d++) {
            const struct duty *duty = &place->seat->duties[d];
            if (duty_can_be_recalled(duty) && (!best || ticket_goes_before(duty->ticket, best)) &&
                could_start(cluster, duty->ticket, vacant)) {
                best = duty->ticket;
                *seat = place->seat;
            }
        }
    }
    return best;
}

struct ticket *stragglers_find_usurper(const struct cluster *cluster,
                                       const struct stragglers *stragglers,
                                       const struct ticket *ticket, const uint64_t *seats,
                                       struct seat **seat)
{
    if (stragglers->lowest_priority >= ticket->priority)
        return NULL;
    BITS_FOR_EACH (at, cluster->sets[SET_STUCK], 0, cluster->count) {
        const struct backlog *backlog = &cluster->places[at].backlog;
        if (backlog->lowest_priority < ticket->priority && bits_has(seats, at)) {
            *seat = cluster->places[at].seat;
            return backlog->lowest;
        }
    }
    return NULL;
}

static bool has_right_of_way(const struct cluster *cluster, const struct place *straggler,
                             const struct ticket *ticket)
{
    if (!straggler || !ticket_goes_before(straggler->backlog.ticket, ticket))
        return false;
    return straggler->backlog.urgency.priority > ticket->priority ||
           cluster->placements - straggler->backlog.serial > 2 * cluster->count * SEAT_MIN_TASKS;
}

void stragglers_keep_clear(const struct cluster *cluster, const struct stragglers *stragglers,
                           const struct ticket *ticket, uint64_t *seats)
{
    if (!stragglers->first)
        return;
    size_t own = stragglers->first->seat->place;
    bool own_stays =
        bits_has(seats, own) && !(has_right_of_way(cluster, stragglers->second, ticket) &&
                                  bits_has(able_to_take(cluster, stragglers->second), own));
    if (has_right_of_way(cluster, stragglers->first, ticket))
        bits_subtract(seats, seats, able_to_take(cluster, stragglers->first), cluster->count);
    bits_put(seats, own, own_stays);
}

struct ticket *stragglers_find_late(struct cluster *cluster, struct seat **seat)
{
    for (; cluster->unreviewed > 0; cluster->unreviewed--) {
        *seat = cluster->places[cluster->unreviewed - 1].seat;
        const struct contest *contest = &cluster->contests[(*seat)->backend];
        struct ticket *late =
            contest->is_on ? seat_find_late(*seat, contest->has_just_begun) : NULL;
        if (late)
            return late;
    }
    return NULL;
}
