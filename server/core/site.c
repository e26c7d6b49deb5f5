#include "server/core/site.h"

#include "proto/base.h"
#include "proto/json.h"

static int find_peer(const struct site *site, uint64_t gpu)
{
    int i = 0;
    while (i < site->peer_count && site->peers[i].gpu != gpu)
        i++;
    return i;
}

static void add_peers(struct site *site, const json_t *uuids, bool nvlink)
{
    for (size_t i = 0; i < json_array_size(uuids) && site->peer_count < SITE_MAX_PEERS; i++) {
        const char *uuid = json_string_value(json_array_get(uuids, i));
        if (uuid && find_peer(site, hash_text(uuid)) == site->peer_count)
            site->peers[site->peer_count++] = (struct site_peer){hash_text(uuid), nvlink};
    }
}

struct site site_of(const json_t *identity)
{
    const json_t *gpu = json_member(identity, "gpu");
    struct site site = {.host = hash_text(json_text_at(identity, "host"))};
    if (gpu) {
        site.gpu = hash_text(json_text_at(gpu, "uuid"));
        add_peers(&site, json_member(gpu, "nvlink_peers"), true);
        add_peers(&site, json_member(gpu, "peers"), false);
    }
    return site;
}

static enum distance claim(const struct site *from, const struct site *to)
{
    int i = find_peer(from, to->gpu);
    if (i == from->peer_count)
        return DISTANCE_HOST;
    return from->peers[i].nvlink ? DISTANCE_NVLINK : DISTANCE_PEER;
}

enum distance site_distance(const struct site *a, const struct site *b)
{
    if (a->host != b->host)
        return DISTANCE_NETWORK;
    enum distance there = claim(a, b);
    enum distance back = claim(b, a);
    return there > back ? there : back;
}
