/* The connected workers as the scheduler sees them. */
#ifndef WARPQ_SERVER_CORE_CLUSTER_H
#define WARPQ_SERVER_CORE_CLUSTER_H

#include <stddef.h>

#include "proto/backend.h"
#include "proto/id.h"

/* The most tasks in flight to one worker. */
#define SEAT_MAX_TASKS 8

/* The caller owns it, and keeps it in place while it is in the cluster. */
struct seat {
    char pool[ID_SIZE];
    int rank;
    enum backend backend;
    bool user_code; /* It can compile it, and may. */
    bool ready;     /* It has an executor. */
    int tasks;
    bool heavy;    /* Its task is not light, and so is its only one. */
    bool reserved; /* The scheduler's own. */
};

enum seat_state { SEAT_IDLE, SEAT_BUSY, SEAT_STARTING, SEAT_STATE_COUNT };

extern const char *const seat_state_names[SEAT_STATE_COUNT];

enum seat_state seat_state(const struct seat *seat);

/* Seats that can form a gang, those of one pool and back end, lie side by side in rank order. */
struct cluster {
    struct seat **seats;
    size_t count;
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
