/* Where everything of a task goes, under given choices. It takes no memory, and so can be tried. */
#ifndef WARPQ_WORKER_EXECUTOR_LAYOUT_H
#define WARPQ_WORKER_EXECUTOR_LAYOUT_H

#include "worker/executor/task.h"

/* How the passes use an array. */
struct use {
    size_t first_pass, last_pass;   /* That want it on the device; the first is SIZE_MAX if none. */
    size_t first_place, last_place; /* The same, of steps. */
    bool whole;                     /* Some step needs all its rows at once. */
    bool awaited;                   /* Some step needs a member's rows at once. */
    bool tiled;                     /* Some step reads it from its source, in tiles or bands. */
    bool made_in_tiles;
    bool beside_user_code; /* It is still filling while a user's kernel runs. */
};

struct layout {
    /* Set these. */
    struct task *task;
    const struct device *device;
    uint64_t chunk_bytes;
    bool cache_is_apart; /* A guest's: a cached array has a place in the arena as well. */

    struct use *uses; /* By array. */
    char ***homes;    /* Where each buffer's address goes. */
    uint64_t arena_bytes;
};

/* Draws the itinerary. Arrays of more than `spill_above` bytes do not stay on the device between
 * passes unless they must, and products that large are tiled. Nothing is to be cached after this.
 */
void layout_route(struct layout *layout, uint64_t spill_above);

/* Lays the arena out, with no chunk of any array above `window_bytes`. Arrays that have
 * `block_bytes` lie in those. Returns the memory that it all takes, which is the same for every
 * member of a gang that caches the same. */
uint64_t layout_arrange(struct layout *layout, uint64_t window_bytes);

/* Gives everything in the arena its address. */
void layout_settle(const struct layout *layout, char *arena);
void layout_release(struct layout *layout);

#endif
