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

/* A job that is stuck in a line. */
struct straggler {
    struct seat *seat;
    const struct duty *duty;
};

/* Among one back end's seats: the most urgent, and the most urgent at any other seat. */
struct stragglers {
    struct straggler first, second;
};

static bool is_before(struct straggler a, struct straggler b)
{
    return !b.seat || ticket_goes_before(a.duty->ticket, b.duty->ticket);
}

static void note_straggler(struct stragglers *stragglers, struct straggler found)
{
    bool same_seat = found.seat == stragglers->first.seat;
    if (is_before(found, stragglers->first)) {
        stragglers->second = same_seat ? stragglers->second : stragglers->first;
        stragglers->first = found;
    } else if (!same_seat && is_before(found, stragglers->second)) {
        stragglers->second = found;
    }
}

static void find_stragglers(const struct cluster *cluster, struct stragglers *by_backend)
{
    for (size_t i = 0; i < cluster->count; i++) {
        struct seat *seat = cluster->seats[i];
        for (int d = seat_next_stuck(seat, 0); d < seat->tasks; d = seat_next_stuck(seat, d))
            note_straggler(&by_backend[seat->backend], (struct straggler){seat, &seat->duties[d]});
    }
}

static bool could_move_to(struct straggler straggler, const struct seat *seat)
{
    return straggler.seat && straggler.seat != seat &&
           seat_meets(seat,
                      (struct need){straggler.seat->backend, straggler.duty->ticket->user_code});
}

/* Its line stays closed, or the next job would be stuck in its place. */
static bool rescue(const struct cluster *cluster, struct straggler straggler,
                   struct placement *placement)
{
    for (size_t i = 0; i < cluster->count && straggler.seat; i++) {
        const struct seat *seat = cluster->seats[i];
        if (could_move_to(straggler, seat) && is_idle(seat, (struct need){0})) {
            straggler.seat->closed = true;
            placement->ticket = straggler.duty->ticket;
            placement->seats[0] = straggler.seat;
            return true;
        }
    }
    return false;
}

/* A job that would start before the ticket's, though its priority is lower. */
static bool find_usurper(const struct cluster *cluster, const struct ticket *ticket,
                         struct need need, struct placement *placement)
{
    for (size_t i = 0; i < cluster->count; i++) {
        struct seat *seat = cluster->seats[i];
        for (int d = seat_next_stuck(seat, 0); d < seat->tasks; d = seat_next_stuck(seat, d)) {
            if (seat->duties[d].ticket->priority < ticket->priority && seat_meets(seat, need)) {
                placement->ticket = seat->duties[d].ticket;
                placement->seats[0] = seat;
                return true;
            }
        }
    }
    return false;
}

/* Other lines drain for a straggler that outranks the job, or that many have overtaken. */
static bool must_drain(const struct cluster *cluster, const struct seat *seat,
                       const struct ticket *ticket, const struct stragglers *stragglers)
{
    struct straggler straggler =
        stragglers->first.seat == seat ? stragglers->second : stragglers->first;
    if (!could_move_to(straggler, seat) || !ticket_goes_before(straggler.duty->ticket, ticket))
        return false;
    return straggler.duty->ticket->priority > ticket->priority ||
           cluster->placements - straggler.duty->serial > 2 * cluster->count * SEAT_MIN_TASKS;
}

/* For a job of one GPU: where it should be done soonest. An idle seat comes first unless a brief
 * wait spares more reading, and `idle` is the one to take on a tie. */
static struct seat *choose_seat(const struct cluster *cluster, const struct ticket *ticket,
                                struct need need, struct seat *idle, bool may_line_up,
                                const struct stragglers *stragglers)
{
    struct seat *best = idle;
    double best_s = idle ? -seat_saving_s(idle, ticket) : 0;
    for (size_t i = 0; i < cluster->count; i++) {
        struct seat *seat = cluster->seats[i];
        bool lines_up = may_line_up && is_open(seat, need) && seat_has_room(seat) &&
                        (!idle || seat->load_s < SEAT_BRIEF_S) &&
                        !must_drain(cluster, seat, ticket, stragglers);
        if (!lines_up && !is_idle(seat, need))
            continue;
        double wait_s = seat->load_s - seat_saving_s(seat, ticket);
        if (!best || wait_s < best_s) {
            best = seat;
            best_s = wait_s;
        }
    }
    return best;
}

enum decision schedule_next(const struct queue *queue, struct cluster *cluster,
                            struct placement *placement)
{
    struct ticket *heads[QUEUE_MAX_LINES];
    size_t head_count = queue_heads(queue, heads);
    struct stragglers stragglers[BACKEND_COUNT] = {0};
    find_stragglers(cluster, stragglers);
    for (size_t i = 0; i < cluster->count; i++)
        cluster->seats[i]->reserved = false;

    /* While a job waits for idle workers, lesser jobs may not keep busy ones from draining. */
    bool someone_waits[BACKEND_COUNT] = {false};
    for (size_t i = 0; i < head_count; i++) {
        struct ticket *ticket = heads[i];
        struct need need =
            cluster_resolve(cluster, (struct need){ticket->backend, ticket->user_code});
        struct straggler straggler = stragglers[need.backend].first;
        struct offer offer = best_offer(cluster, need, ticket->gpus);
        if (offer.open < ticket->gpus)
            continue;
        if (straggler.seat && ticket_goes_before(straggler.duty->ticket, ticket) &&
            rescue(cluster, straggler, placement))
            return DECISION_RECALL;
        bool fits = take_idle(cluster, offer, ticket->gpus, placement->seats) == ticket->gpus;
        if (!fits && straggler.seat && find_usurper(cluster, ticket, need, placement))
            return DECISION_RECALL;
        if (ticket->gpus == 1) {
            placement->seats[0] = choose_seat(
                cluster, ticket, need, fits ? placement->seats[0] : NULL,
                !ticket->alone && !someone_waits[need.backend], &stragglers[need.backend]);
            fits = placement->seats[0] != NULL;
        }
        placement->ticket = ticket;
        if (fits)
            return DECISION_PLACE;
        reserve(cluster, offer, ticket->gpus, placement->seats);
        someone_waits[need.backend] = true;
    }
    for (int backend = 0; backend < BACKEND_COUNT; backend++)
        if (rescue(cluster, stragglers[backend].first, placement))
            return DECISION_RECALL;
    return DECISION_NONE;
}
