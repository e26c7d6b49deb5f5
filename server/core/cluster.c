#include "server/core/cluster.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"

static int compare_groups(const struct seat *a, const struct seat *b)
{
    return a->backend != b->backend ? (int)a->backend - (int)b->backend : strcmp(a->pool, b->pool);
}

static bool sits_before(const struct seat *a, const struct seat *b)
{
    int order = compare_groups(a, b);
    return order != 0 ? order < 0 : a->rank < b->rank;
}

void cluster_add(struct cluster *cluster, struct seat *seat)
{
    cluster->seats = alloc_grow(cluster->seats, cluster->count, sizeof(struct seat *));
    size_t at = cluster->count++;
    for (; at > 0 && sits_before(seat, cluster->seats[at - 1]); at--)
        cluster->seats[at] = cluster->seats[at - 1];
    cluster->seats[at] = seat;
}

void cluster_remove(struct cluster *cluster, struct seat *seat)
{
    size_t kept = 0;
    for (size_t i = 0; i < cluster->count; i++)
        if (cluster->seats[i] != seat)
            cluster->seats[kept++] = cluster->seats[i];
    cluster->count = kept;
    if (kept == 0) {
        free(cluster->seats);
        cluster->seats = NULL;
    }
}

size_t cluster_group_end(const struct cluster *cluster, size_t first)
{
    size_t end = first + 1;
    while (end < cluster->count && compare_groups(cluster->seats[first], cluster->seats[end]) == 0)
        end++;
    return end;
}

bool seat_meets(const struct seat *seat, struct need need)
{
    return !seat->draining && (need.backend == BACKEND_AUTO || need.backend == seat->backend) &&
           (seat->user_code || !need.user_code);
}

struct need cluster_resolve(const struct cluster *cluster, struct need need)
{
    _Static_assert(BACKEND_CUDA < BACKEND_CPU, "CUDA's seats sort first");
    for (size_t i = 0; i < cluster->count && need.backend == BACKEND_AUTO; i++)
        if (seat_meets(cluster->seats[i], need))
            need.backend = cluster->seats[i]->backend;
    return need;
}

size_t cluster_largest_gang(const struct cluster *cluster, struct need need)
{
    size_t largest = 0;
    for (size_t first = 0, end = 0; first < cluster->count; first = end) {
        end = cluster_group_end(cluster, first);
        size_t fit = 0;
        for (size_t i = first; i < end; i++)
            fit += seat_meets(cluster->seats[i], need);
        largest = max_u64(largest, fit);
    }
    return largest;
}
