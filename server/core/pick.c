#include "server/core/pick.h"

#include <string.h>

struct search {
    const struct place *places;
    const uint64_t *idle;
    uint64_t *untaken;
    enum distance finest; /* Zones within one of this distance are not told apart. */
    size_t wanted;        /* Still. */
    struct seat **seats;  /* Where the next goes. */
};

/* Its places, from the first that is untaken. */
struct zone {
    enum distance distance;
    size_t first, end;
    size_t size; /* Untaken. */
};

/* A zone that has all the seats that are wanted. */
struct fit {
    struct zone zone;
    size_t busy;  /* Of the seats that it would give. */
    size_t spare; /* In the zone around it that is being compared. */
};

static const struct fit no_fit = {.zone.distance = DISTANCE_COUNT};

/* The next part of `whole` that has untaken seats; its size is 0 if there is none. */
static struct zone next_part(const struct search *search, struct zone whole, size_t from)
{
    struct zone part = {whole.distance - 1, bits_next(search->untaken, from, whole.end), 0, 0};
    if (part.first < whole.end) {
        part.end = search->places[part.first].zone_end[part.distance];
        part.size = bits_count(search->untaken, part.first, part.end);
    }
    return part;
}

#define FOR_EACH_PART(part, search, whole)                                                         \
    for (struct zone part = next_part(search, whole, (whole).first); (part).size > 0;              \
         (part) = next_part(search, whole, (part).end))

static size_t count_idle(const struct search *search, struct zone zone)
{
    size_t idle = 0;
    BITS_FOR_EACH (at, search->idle, zone.first, zone.end)
        idle += bits_has(search->untaken, at);
    return idle;
}

static bool is_better(struct fit a, struct fit b)
{
    if (a.zone.distance != b.zone.distance)
        return a.zone.distance < b.zone.distance;
    return a.busy != b.busy ? a.busy < b.busy : a.spare < b.spare;
}

/* The best among the zones inside `whole`. */
static struct fit fit_within(const struct search *search, struct zone whole)
{
    struct fit best = no_fit;
    if (whole.distance == search->finest)
        return best;
    FOR_EACH_PART (part, search, whole) {
        struct fit at_best = {.zone.distance = search->finest, .spare = part.size - search->wanted};
        if (part.size < search->wanted || !is_better(at_best, best))
            continue;
        struct fit fit = fit_within(search, part);
        if (fit.zone.distance == DISTANCE_COUNT)
            fit = (struct fit){.zone = part,
                               .busy = search->wanted -
                                       min_u64(search->wanted, count_idle(search, part))};
        fit.spare = at_best.spare;
        if (is_better(fit, best))
            best = fit;
    }
    return best;
}

/* Idle seats first, so that one which falls idle stays so until its gang is complete. */
static void take_any(struct search *search, struct zone zone)
{
    for (int idle = 1; idle >= 0; idle--) {
        BITS_FOR_EACH (at, search->untaken, zone.first, zone.end) {
            if (search->wanted == 0)
                return;
            if (bits_has(search->idle, at) != idle)
                continue;
            bits_put(search->untaken, at, false);
            *search->seats++ = search->places[at].seat;
            search->wanted--;
        }
    }
}

static struct zone largest_part(const struct search *search, struct zone whole)
{
    struct zone largest = {0};
    size_t most_idle = 0;
    FOR_EACH_PART (part, search, whole) {
        size_t idle = count_idle(search, part);
        if (part.size > largest.size || (part.size == largest.size && idle > most_idle)) {
            largest = part;
            most_idle = idle;
        }
    }
    return largest;
}

/* No part of the zone has enough. So as to span few, it takes the largest whole until one has. */
static void take_from(struct search *search, struct zone zone)
{
    while (search->wanted > 0) {
        struct zone part = zone.distance > search->finest ? largest_part(search, zone) : zone;
        take_any(search, part.size > 1 ? part : zone);
        struct fit rest = search->wanted > 0 ? fit_within(search, zone) : no_fit;
        if (rest.zone.distance < DISTANCE_COUNT)
            zone = rest.zone;
    }
}

static struct search search_for(struct cluster *cluster, const uint64_t *among, int count,
                                enum distance finest, struct seat **seats)
{
    uint64_t *untaken = cluster->sets[SET_UNTAKEN];
    memcpy(untaken, among, BITS_WORDS(cluster->count) * sizeof *untaken);
    return (struct search){cluster->places, cluster->sets[SET_IDLE], untaken,
                           finest,          (size_t)count,           seats};
}

/* Its parts are the pools. */
static struct zone everywhere(const struct cluster *cluster)
{
    return (struct zone){.distance = DISTANCE_COUNT, .end = cluster->count};
}

static enum distance take_best(struct search search, struct zone whole)
{
    struct zone zone = fit_within(&search, whole).zone;
    if (zone.distance < DISTANCE_COUNT && search.seats)
        take_from(&search, zone);
    return zone.distance;
}

enum distance pick_closest(struct cluster *cluster, const uint64_t *among, int count,
                           struct seat **seats)
{
    return take_best(search_for(cluster, among, count, DISTANCE_NVLINK, seats),
                     everywhere(cluster));
}

bool pick_soonest(struct cluster *cluster, const uint64_t *among, int count, struct seat **seats)
{
    return take_best(search_for(cluster, among, count, DISTANCE_NETWORK, seats),
                     everywhere(cluster)) < DISTANCE_COUNT;
}

bool pick_in_turn(struct cluster *cluster, const uint64_t *among, int count, uint64_t turn,
                  struct seat **seats)
{
    struct search search = search_for(cluster, among, count, DISTANCE_NETWORK, seats);
    struct zone whole = everywhere(cluster);
    size_t pools = 0;
    FOR_EACH_PART (pool, &search, whole)
        pools += pool.size >= search.wanted;
    size_t skipped = 0;
    FOR_EACH_PART (pool, &search, whole) {
        if (pools > 0 && pool.size >= search.wanted && skipped++ == turn % pools) {
            take_any(&search, pool);
            return true;
        }
    }
    return false;
}
