/* The search for best paths from one vertex, which serves `sssp` and `widest_path`. A path's worth
 * is a key that only grows along it, and the least is best. So the answer is the one state in which
 * no edge lowers a key, in whatever order and on whichever member the edges are followed.
 *
 * Each member of a gang searches its own edges, and then tells the others the keys it has lowered.
 */
#ifndef WARPQ_KERNELS_OPS_PATHS_SEARCH_H
#define WARPQ_KERNELS_OPS_PATHS_SEARCH_H

#include <string.h>

#include "kernels/graph.h"
#include "proto/backend.h"

/* A distance's key is its bits, and a width's is this less its bits. The source has 0. */
#define SEARCH_UNREACHED 0x7FF0000000000000ULL

/* A vertex with more edges than this is cut into pieces, for the whole card to share. */
#define SEARCH_PIECE_EDGES 256

typedef unsigned long long search_key;

struct search_params {
    struct json_t *source;
    bool widest;
};

struct search_piece {
    uint32_t vertex, index;
};

struct search_news {
    search_key key;
    uint64_t vertex;
};

/* What one round has to do. */
struct search_frontier {
    uint32_t vertices, pieces;
    uint32_t late; /* The launch's time is up. */
};

/* On the device, between launches. Three rounds take turns with the frontiers, so one can be
 * cleared while another is read and the third is filled. */
struct search_state {
    uint64_t rounds;
    unsigned long long edges; /* Followed so far. */
    struct search_frontier frontiers[3];
    uint32_t news; /* More than there is room for are told later. */
};

struct search_scratch {
    struct search_state *state;
    search_key *keys;
    uint32_t *stamps;   /* The last round that each vertex was listed for. */
    uint32_t *lists[2]; /* Of a frontier's vertices, in turns. */
    struct search_piece *pieces[2];

    /* A gang's. */
    search_key *told;         /* The least that all members have heard. */
    struct search_news *news; /* An even part for each member. */
};

/* For the whole gang at one meeting. */
static inline uint64_t search_news_room(uint64_t vertices)
{
    uint64_t ample = vertices / 4 + 32768;
    return ample < vertices ? ample : vertices;
}

static inline struct search_scratch search_carve(struct carver *carver,
                                                 const struct op_layout *layout)
{
    uint64_t vertices = layout->graph->vertices;
    uint64_t pieces = layout->graph->edges / SEARCH_PIECE_EDGES * (layout->members > 1 ? 1 : 2) + 2;
    struct search_scratch at;
    at.state = (struct search_state *)carve(carver, 1, sizeof *at.state);
    at.keys = (search_key *)carve(carver, vertices, sizeof *at.keys);
    at.stamps = (uint32_t *)carve(carver, vertices, sizeof *at.stamps);
    for (int turn = 0; turn < 2; turn++) {
        at.lists[turn] = (uint32_t *)carve(carver, vertices, sizeof(uint32_t));
        at.pieces[turn] = (struct search_piece *)carve(carver, pieces, sizeof **at.pieces);
    }
    at.told = (search_key *)carve(carver, layout->members > 1 ? vertices : 0, sizeof *at.told);
    at.news = (struct search_news *)carve(
        carver, layout->members > 1 ? search_news_room(vertices) + GANG_MAX_MEMBERS : 0,
        sizeof *at.news);
    return at;
}

/* One launch. It starts or hears the others' news, and searches for a slice of time. Then in a gang
 * it writes its own news. Alone, or if it `ends`, it writes the output once its frontier is empty.
 */
struct search_work {
    bool widest, starts, ends;
    uint32_t vertices, source; /* That is in the labels' order. */
    struct range share;
    int member, members;
    uint32_t news_room; /* For each member. */
    uint32_t news_counts[GANG_MAX_MEMBERS];

    const uint32_t *places, *targets;
    const uint64_t *out_starts;
    const double *weights; /* NULL if all are 1. */
    struct search_scratch at;
    double *output;
};

BOTH_BACK_ENDS search_key search_extend(const struct search_work *work, search_key key,
                                        uint64_t edge)
{
    double worth = work->weights ? work->weights[edge] : 1;
    if (!work->widest) {
        double distance = 0;
        memcpy(&distance, &key, sizeof key);
        worth += distance;
    }
    search_key bits = 0;
    memcpy(&bits, &worth, sizeof bits);
    if (!work->widest)
        return bits;
    return SEARCH_UNREACHED - bits > key ? SEARCH_UNREACHED - bits : key;
}

BOTH_BACK_ENDS void search_write_output(const struct search_work *work, uint32_t index)
{
    search_key key = work->at.keys[work->places[index]];
    search_key bits = work->widest ? SEARCH_UNREACHED - key : key;
    double worth = 0;
    memcpy(&worth, &bits, sizeof bits);
    work->output[index] = worth;
}

BOTH_BACK_ENDS bool search_is_idle(const struct search_frontier *frontier)
{
    return frontier->vertices == 0 && frontier->pieces == 0;
}

enum status search_solve(struct solver *solver, solver_kernel *kernel, struct error *err);

#endif
