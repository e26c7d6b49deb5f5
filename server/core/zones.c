#include "server/core/zones.h"

#include <stdlib.h>

/* The seats that one pool has on one host, in rank order. */
struct host {
    struct seat **seats;
    size_t count;
};

static bool are_all_within(struct host host, enum distance distance, int zone, int other)
{
    for (size_t a = 0; a < host.count; a++)
        for (size_t b = 0; host.seats[a]->zones[distance] == zone && b < host.count; b++)
            if (host.seats[b]->zones[distance] == other &&
                site_distance(&host.seats[a]->site, &host.seats[b]->site) > distance)
                return false;
    return true;
}

static bool heads_a_zone(const struct seat *seat, enum distance distance)
{
    return seat->zones[distance] == seat->rank && seat->site.peer_count > 0;
}

/* Each zone takes in every later one that it wholly reaches. A mesh of links has many such
 * divisions; boards number their GPUs so that rank order finds the natural one. */
static void merge_zones(struct host host, enum distance distance)
{
    for (size_t a = 0; a < host.count; a++) {
        for (size_t b = a + 1; heads_a_zone(host.seats[a], distance) && b < host.count; b++) {
            int zone = host.seats[a]->rank;
            int other = host.seats[b]->rank;
            if (!heads_a_zone(host.seats[b], distance) ||
                !are_all_within(host, distance, zone, other))
                continue;
            for (size_t i = b; i < host.count; i++)
                if (host.seats[i]->zones[distance] == other)
                    host.seats[i]->zones[distance] = zone;
        }
    }
}

static void divide_host(const struct cluster *cluster, const struct seat *member)
{
    struct host host = {alloc_zeroed(cluster->count + 1, sizeof(struct seat *)), 0};
    for (size_t i = 0; i < cluster->count; i++) {
        struct seat *seat = cluster->seats[i];
        if (seat->site.host != member->site.host || seat_compare_pools(seat, member) != 0)
            continue;
        host.seats[host.count++] = seat;
        seat->zones[DISTANCE_NVLINK] = seat->rank;
        seat->zones[DISTANCE_HOST] = host.seats[0]->rank;
    }
    merge_zones(host, DISTANCE_NVLINK);
    for (size_t i = 0; i < host.count; i++)
        host.seats[i]->zones[DISTANCE_PEER] = host.seats[i]->zones[DISTANCE_NVLINK];
    merge_zones(host, DISTANCE_PEER);
    free(host.seats);
}

/* That of the narrowest zone that has both, or DISTANCE_COUNT. */
static int common_zone(const struct seat *a, const struct seat *b)
{
    if (seat_compare_pools(a, b) != 0)
        return DISTANCE_COUNT;
    int distance = 0;
    while (distance < DISTANCE_NETWORK && a->zones[distance] != b->zones[distance])
        distance++;
    return distance;
}

static bool lies_before(const struct seat *a, const struct seat *b)
{
    int common = common_zone(a, b);
    if (common == DISTANCE_COUNT)
        return seat_compare_pools(a, b) < 0;
    return common > 0 ? a->zones[common - 1] < b->zones[common - 1] : a->rank < b->rank;
}

/* By insertion, since all but one host's are in order. */
static void sort_places(struct place *places, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct place place = places[i];
        size_t at = i;
        for (; at > 0 && lies_before(place.seat, places[at - 1].seat); at--)
            places[at] = places[at - 1];
        places[at] = place;
    }
}

void zones_lay_out(struct cluster *cluster, const struct seat *changed)
{
    struct place *places = cluster->places;
    divide_host(cluster, changed);
    sort_places(places, cluster->count);
    for (size_t at = cluster->count; at-- > 0;) {
        int common = at + 1 < cluster->count ? common_zone(places[at].seat, places[at + 1].seat)
                                             : DISTANCE_COUNT;
        for (int distance = 0; distance < DISTANCE_COUNT; distance++)
            places[at].zone_end[distance] =
                distance < common ? (uint32_t)at + 1 : places[at + 1].zone_end[distance];
    }
}
