/* The connected workers, indexed so that a decision need not visit each of them. */
#ifndef WARPQ_SERVER_CORE_CLUSTER_H
#define WARPQ_SERVER_CORE_CLUSTER_H

#include "server/core/bits.h"
#include "server/core/contest.h"
#include "server/core/seat.h"

/* What a job asks of each of its workers. */
struct need {
    enum backend backend;
    bool user_code;
};

/* What a search reads of a seat. These lie side by side, where seats are pages apart. */
struct place {
    struct seat *seat;
    uint64_t name;
    uint32_t zone_end[DISTANCE_COUNT]; /* The place after the last of each of its zones. */
    double load_s;
    struct backlog backlog;
    struct share *guest_of;
};

/* Sets of places. */
enum seat_set {
    SET_IDLE,
    SET_ROOMY, /* See `seat_has_room`. */
    SET_STUCK, /* It has a backlog. */
    SET_COUNTS_ON_FIRST,
    SET_RESERVED, /* For jobs that wait, as of the last decision. */
    SET_OPEN,     /* These four are the scheduler's scratch. */
    SET_CANDIDATES,
    SET_UNTAKEN,
    SET_FOREIGN,
    SET_COUNT
};

struct cluster {
    struct seat **seats;  /* By back end, pool and rank. */
    struct place *places; /* The same, but that each zone's lie together; see zones.h. */
    size_t count;
    size_t backend_end[BACKEND_COUNT]; /* The place after each back end's last. */
    uint64_t placements;

    double now_s; /* See `schedule_advance`. */
    struct contest contests[BACKEND_COUNT];
    double review_s;   /* When lines were last searched for late jobs, */
    size_t unreviewed; /* and how many places are left of that. */

    /* See turns.h. Until a second user's code has run, there is nothing to see. */
    const struct share *first_guest_of;
    bool guests_differ;
    uint64_t searches;
    bool turn_is_awaited; /* As of the last decision. */

    uint64_t *sets[SET_COUNT];
    struct supply {
        uint64_t *able;
        size_t largest_gang;
    } supplies[BACKEND_COUNT][2]; /* For each need. */
    void *holders;                /* See holders.h. */
};

void cluster_add(struct cluster *cluster, struct seat *seat);
void cluster_remove(struct cluster *cluster, struct seat *seat);

/* For seat.c: its line or readiness has changed; it has begun or ceased to drain. */
void cluster_note_line(struct cluster *cluster, const struct seat *seat);
void cluster_note_draining(struct cluster *cluster);

/* The places of the seats that meet the need, and do not drain. */
const uint64_t *cluster_able(const struct cluster *cluster, struct need need);

/* The first place in both sets, or the cluster's count. */
size_t cluster_first_of(const struct cluster *cluster, const uint64_t *a, const uint64_t *b);

/* `auto` means the CPU only while no CUDA worker that meets the need is connected. */
struct need cluster_resolve(const struct cluster *cluster, struct need need);

static inline struct need cluster_need_of(const struct cluster *cluster,
                                          const struct ticket *ticket)
{
    return cluster_resolve(cluster, (struct need){ticket->backend, ticket->user_code});
}

/* Where the job would run; or BACKEND_AUTO, if no pool could hold it. */
enum backend cluster_backend_for(const struct cluster *cluster, const struct ticket *ticket);

/* The largest gang that the cluster could ever seat. */
size_t cluster_largest_gang(const struct cluster *cluster, struct need need);

/* Whether a worker of that back end is connected, though it may be draining. */
bool cluster_has(const struct cluster *cluster, enum backend backend);

/* The most of these places that lie in one pool. */
size_t cluster_most_in_a_pool(const struct cluster *cluster, const uint64_t *set);

#endif
