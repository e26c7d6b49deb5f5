#include "server/core/cluster.h"

#include <stdlib.h>
#include <string.h>

#include "server/core/zones.h"

static void enter_in_sets(struct cluster *cluster, const struct place *place)
{
    const struct seat *seat = place->seat;
    bits_put(cluster->sets[SET_IDLE], seat->place, seat_state(seat) == SEAT_IDLE);
    bits_put(cluster->sets[SET_ROOMY], seat->place, seat_has_room(seat));
    bits_put(cluster->sets[SET_STUCK], seat->place, place->backlog.ticket != NULL);
    bits_put(cluster->sets[SET_COUNTS_ON_FIRST], seat->place, seat_counts_on_first(seat));
}

void cluster_note_line(struct cluster *cluster, const struct seat *seat)
{
    struct place *place = &cluster->places[seat->place];
    place->load_s = seat->load_s;
    place->backlog = seat_backlog(seat);
    place->guest_of = seat->turn.owner;
    enter_in_sets(cluster, place);
}

static void renew_set(uint64_t **set, size_t room)
{
    free(*set);
    *set = room > 0 ? alloc_zeroed(BITS_WORDS(room), sizeof **set) : NULL;
}

void cluster_note_draining(struct cluster *cluster)
{
    for (int backend = 0; backend < BACKEND_COUNT; backend++)
        for (int user_code = 0; user_code < 2; user_code++)
            renew_set(&cluster->supplies[backend][user_code].able, cluster->count);
    for (size_t at = 0; at < cluster->count; at++) {
        const struct seat *seat = cluster->places[at].seat;
        for (int user_code = 0; user_code <= seat->user_code && !seat->draining; user_code++) {
            bits_put(cluster->supplies[seat->backend][user_code].able, at, true);
            bits_put(cluster->supplies[BACKEND_AUTO][user_code].able, at, true);
        }
    }
    for (int backend = 0; backend < BACKEND_COUNT; backend++) {
        for (int user_code = 0; user_code < 2; user_code++) {
            struct supply *supply = &cluster->supplies[backend][user_code];
            supply->largest_gang = cluster_most_in_a_pool(cluster, supply->able);
        }
    }
}

/* `changed` has joined or left. */
static void index_anew(struct cluster *cluster, const struct seat *changed)
{
    zones_lay_out(cluster, changed);
    for (int set = 0; set < SET_COUNT; set++)
        renew_set(&cluster->sets[set], cluster->count);
    memset(cluster->backend_end, 0, sizeof cluster->backend_end);
    for (size_t at = 0; at < cluster->count; at++) {
        struct seat *seat = cluster->places[at].seat;
        seat->place = at;
        enter_in_sets(cluster, &cluster->places[at]);
        for (int backend = (int)seat->backend; backend < BACKEND_COUNT; backend++)
            cluster->backend_end[backend]++;
    }
    cluster_note_draining(cluster);
}

static bool sits_before(const struct seat *a, const struct seat *b)
{
    int order = seat_compare_pools(a, b);
    return order != 0 ? order < 0 : a->rank < b->rank;
}

void cluster_add(struct cluster *cluster, struct seat *seat)
{
    cluster->seats = alloc_grow(cluster->seats, cluster->count, sizeof(struct seat *));
    size_t at = cluster->count;
    for (; at > 0 && sits_before(seat, cluster->seats[at - 1]); at--)
        cluster->seats[at] = cluster->seats[at - 1];
    cluster->seats[at] = seat;
    *APPEND(cluster->places, cluster->count) = (struct place){.seat = seat, .name = seat->name};
    seat->cluster = cluster;
    index_anew(cluster, seat);
    cluster_note_line(cluster, seat);
}

void cluster_remove(struct cluster *cluster, struct seat *seat)
{
    seat_clear_holdings(seat, false);
    seat_clear_holdings(seat, true);
    seat->cluster = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < cluster->count; i++)
        if (cluster->seats[i] != seat)
            cluster->seats[kept++] = cluster->seats[i];
    cluster->count = kept;
    memmove(&cluster->places[seat->place], &cluster->places[seat->place + 1],
            (kept - seat->place) * sizeof *cluster->places);
    index_anew(cluster, seat);
    if (kept == 0) {
        free(cluster->seats);
        free(cluster->places);
        cluster->seats = NULL;
        cluster->places = NULL;
    }
}

const uint64_t *cluster_able(const struct cluster *cluster, struct need need)
{
    return cluster->supplies[need.backend][need.user_code].able;
}

size_t cluster_first_of(const struct cluster *cluster, const uint64_t *a, const uint64_t *b)
{
    for (size_t w = 0; w < BITS_WORDS(cluster->count); w++)
        if (a[w] & b[w])
            return 64 * w + (size_t)__builtin_ctzll(a[w] & b[w]);
    return cluster->count;
}

struct need cluster_resolve(const struct cluster *cluster, struct need need)
{
    _Static_assert(BACKEND_CUDA < BACKEND_CPU, "CUDA is tried first");
    for (enum backend backend = BACKEND_CUDA;
         backend < BACKEND_COUNT && need.backend == BACKEND_AUTO; backend++)
        if (cluster->supplies[backend][need.user_code].largest_gang > 0)
            need.backend = backend;
    return need;
}

enum backend cluster_backend_for(const struct cluster *cluster, const struct ticket *ticket)
{
    struct need need = cluster_need_of(cluster, ticket);
    return cluster_largest_gang(cluster, need) >= (size_t)ticket->gpus ? need.backend
                                                                       : BACKEND_AUTO;
}

size_t cluster_largest_gang(const struct cluster *cluster, struct need need)
{
    return cluster->supplies[need.backend][need.user_code].largest_gang;
}

bool cluster_has(const struct cluster *cluster, enum backend backend)
{
    return backend == BACKEND_AUTO
               ? cluster->count > 0
               : cluster->backend_end[backend] > cluster->backend_end[backend - 1];
}

size_t cluster_most_in_a_pool(const struct cluster *cluster, const uint64_t *set)
{
    size_t most = 0;
    for (size_t first = 0, end = 0; first < cluster->count; first = end) {
        end = cluster->places[first].zone_end[DISTANCE_NETWORK];
        most = max_u64(most, bits_count(set, first, end));
    }
    return most;
}
