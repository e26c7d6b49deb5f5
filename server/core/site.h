/* Where a worker's GPU lies, and which others it reaches directly. Names are kept as hashes. */
#ifndef WARPQ_SERVER_CORE_SITE_H
#define WARPQ_SERVER_CORE_SITE_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define SITE_MAX_PEERS 32

/* What lies between two workers, from best to worst. */
enum distance { DISTANCE_NVLINK, DISTANCE_PEER, DISTANCE_HOST, DISTANCE_NETWORK, DISTANCE_COUNT };

struct site {
    uint64_t host, gpu; /* A worker without a GPU has 0. */
    int peer_count;
    struct site_peer {
        uint64_t gpu;
        bool nvlink;
    } peers[SITE_MAX_PEERS];
};

/* From a worker's description of itself, as /v1/workers shows it. */
struct site site_of(const json_t *identity);

/* A link counts only as far as both its ends claim it. */
enum distance site_distance(const struct site *a, const struct site *b);

#endif
