/* The connected workers in the groups that can form gangs. */
#ifndef WARPQ_SERVER_CORE_CLUSTER_H
#define WARPQ_SERVER_CORE_CLUSTER_H

#include "server/core/seat.h"

/* Seats that can form a gang, those of one pool and back end, lie side by side in rank order. */
struct cluster {
    struct seat **seats;
    size_t count;
    uint64_t placements;
};

void cluster_add(struct cluster *cluster, struct seat *seat);
void cluster_remove(struct cluster *cluster, struct seat *seat);

/* The index after the last seat that can form a gang with seat `first`. */
size_t cluster_group_end(const struct cluster *cluster, size_t first);

/* What a job asks of each of its workers. */
struct need {
    enum backend backend;
    bool user_code;
};

bool seat_meets(const struct seat *seat, struct need need);

/* `auto` means the CPU only while no CUDA worker that meets the need is connected. */
struct need cluster_resolve(const struct cluster *cluster, struct need need);

/* The largest gang that the cluster could ever seat. */
size_t cluster_largest_gang(const struct cluster *cluster, struct need need);

#endif
