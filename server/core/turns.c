#include "server/core/turns.h"

/* Of which SEAT_NEW_GUEST_S, an eighth or so, is lost. */
#define TURN_S 3.0

/* Enough for a client to hear of one job's end and send the next. */
#define GRACE_S 0.05

/* After a turn, anybody who goes first may have the seat. But two users who each have seats go
 * first by turns all the time, so between those it takes a lead. */
static bool is_kept(const struct cluster *cluster, const struct seat *seat,
                    const struct share *from)
{
    const struct guest_turn *turn = &seat->turn;
    if (turn->duties == 0 && cluster->now_s >= turn->used_s + GRACE_S)
        return false;
    if (cluster->now_s < turn->began_s + TURN_S)
        return true;
    const struct usage *keeper = &turn->owner->usage[seat->backend];
    const struct usage *rival = &from->usage[seat->backend];
    return turn->owner->queued_user_code > 0 && rival->running + rival->lined_up > 0 &&
           usage_standing_s(keeper) < usage_standing_s(rival) + TURN_S;
}

bool turns_keep_clear(struct cluster *cluster, const struct ticket *ticket, uint64_t *open)
{
    uint64_t *foreign = cluster->sets[SET_FOREIGN];
    const uint64_t *roomy = cluster->sets[SET_ROOMY];
    bool has_rivals = cluster->contests[cluster_backend_for(cluster, ticket)].is_on;
    bool keeps_room = false;
    cluster->searches++;

    /* A full seat matters only to a job that would wait for it to drain. */
    bits_intersect(foreign, open, ticket->alone ? open : roomy, cluster->count);
    BITS_FOR_EACH (at, foreign, 0, cluster->count) {
        struct share *owner = cluster->places[at].guest_of;
        if (!owner || owner == ticket->share) {
            bits_put(foreign, at, false);
        } else if (has_rivals && is_kept(cluster, cluster->places[at].seat, ticket->share)) {
            bits_put(foreign, at, false);
            bits_put(open, at, false);
            keeps_room |= bits_has(roomy, at);
            owner->kept_in = bits_has(roomy, at) ? cluster->searches : owner->kept_in;
        }
    }
    return keeps_room;
}
