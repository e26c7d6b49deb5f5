#include "server/core/schedule.h"

/* The seats of one group that meet a need, and that nobody has reserved. */
struct offer {
    struct need need;
    size_t first, end;
    int open, idle;
};

static bool is_open(const struct seat *seat, struct need need)
{
    return !seat->reserved && seat_meets(seat, need);
}

static bool is_idle(const struct seat *seat, struct need need)
{
    return seat->ready && seat->tasks == 0 && is_open(seat, need);
}

static struct offer offer_at(const struct cluster *cluster, size_t first, struct need need)
{
    struct offer offer = {.need = need, .first = first, .end = cluster_group_end(cluster, first)};
    for (size_t i = first; i < offer.end; i++) {
        offer.open += is_open(cluster->seats[i], need);
        offer.idle += is_idle(cluster->seats[i], need);
    }
    return offer;
}

/* Of those that fit now the tightest, which leaves room for larger gangs; else the nearest to it.
 */
static bool is_better(struct offer offer, struct offer best, int gpus)
{
    if (offer.open < gpus || best.open < gpus)
        return offer.open >= gpus;
    return offer.idle >= gpus && best.idle >= gpus ? offer.idle < best.idle
                                                   : offer.idle > best.idle;
}

static struct offer best_offer(const struct cluster *cluster, struct need need, int gpus)
{
    struct offer best = {0};
    for (size_t first = 0; first < cluster->count;) {
        struct offer offer = offer_at(cluster, first, need);
        if (is_better(offer, best, gpus))
            best = offer;
        first = offer.end;
    }
    return best;
}

static int take_idle(const struct cluster *cluster, struct offer offer, int gpus,
                     struct seat **seats)
{
    int taken = 0;
    for (size_t i = offer.first; i < offer.end && taken < gpus; i++)
        if (is_idle(cluster->seats[i], offer.need))
            seats[taken++] = cluster->seats[i];
    return taken;
}

/* Idle seats first, so a seat that falls idle stays idle until the gang is complete. */
static void reserve(struct cluster *cluster, struct offer offer, int gpus, struct seat **seats)
{
    int taken = take_idle(cluster, offer, gpus, seats);
    for (int i = 0; i < taken; i++)
        seats[i]->reserved = true;
    for (size_t i = offer.first; i < offer.end && taken < gpus; i++) {
        bool open = is_open(cluster->seats[i], offer.need);
        taken += open;
        cluster->seats[i]->reserved |= open;
    }
}

static struct seat *shortest_light_line(const struct cluster *cluster, enum backend backend)
{
    struct seat *best = NULL;
    for (size_t i = 0; i < cluster->count; i++) {
        struct seat *seat = cluster->seats[i];
        if (seat->backend == backend && seat->ready && !seat->heavy &&
            seat->tasks < (best ? best->tasks : SEAT_MAX_TASKS))
            best = seat;
    }
    return best;
}

bool schedule_next(const struct queue *queue, struct cluster *cluster, struct placement *placement)
{
    struct ticket *heads[QUEUE_MAX_LINES];
    size_t head_count = queue_heads(queue, heads);
    for (size_t i = 0; i < cluster->count; i++)
        cluster->seats[i]->reserved = false;

    /* While a job waits for idle workers, lesser jobs may not keep busy ones from draining. */
    bool someone_waits[BACKEND_COUNT] = {false};
    for (size_t i = 0; i < head_count; i++) {
        struct ticket *ticket = placement->ticket = heads[i];
        struct need need =
            cluster_resolve(cluster, (struct need){ticket->backend, ticket->user_code});
        enum backend backend = need.backend;
        struct offer offer = best_offer(cluster, need, ticket->gpus);
        if (offer.open < ticket->gpus)
            continue;
        if (take_idle(cluster, offer, ticket->gpus, placement->seats) == ticket->gpus)
            return true;
        if (ticket->light && !someone_waits[backend]) {
            placement->seats[0] = shortest_light_line(cluster, backend);
            if (placement->seats[0])
                return true;
        }
        reserve(cluster, offer, ticket->gpus, placement->seats);
        someone_waits[backend] = true;
    }
    return false;
}
