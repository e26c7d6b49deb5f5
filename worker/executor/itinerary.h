/* The order in which a task's steps run, in passes. The steps of a pass stream as one: each chunk
 * of rows goes through all of them before the next. It follows from the plan and from which
 * steps are tiled or banded, so the members of a gang all draw the same. */
#ifndef WARPQ_WORKER_EXECUTOR_ITINERARY_H
#define WARPQ_WORKER_EXECUTOR_ITINERARY_H

#include "kernels/kernel.h"
#include "proto/plan.h"

/* Chunks of an array that are on their way in, at work or on their way out, all at once. */
enum { RING_SLOTS = 4 };

/* An array as it runs through a pass, a chunk at a time. */
struct strand {
    size_t array;
    uint64_t unit_bytes;
    bool made; /* By a step of this pass. */

    /* A filter's image, read from its source with this many more rows on each side of a chunk. */
    bool banded;
    uint64_t reach;

    /* Unless the array lies whole on the device, its chunks take turns in these. */
    char *memory;
    uint64_t slots, slot_bytes;
};

struct tiling {
    uint64_t rows, inner, columns; /* Of a tile. */
    char *inputs[2], *output;      /* RING_SLOTS tiles each. */
    char *sums; /* One tile of float32, where the output is too narrow to add in. */
};

/* A user's kernel with `split` is a step of a stream. */
enum pass_kind { PASS_STREAM, PASS_TILES, PASS_SOLVE, PASS_USER };

struct pass {
    enum pass_kind kind;
    size_t first, count; /* Places in the order. Only a stream has several steps. */
    bool by_rows;        /* Else its units are those of its steps, which agree. */
    bool banded;         /* Its one step is a filter whose image does not lie on the device. */
    bool has_pieces;     /* Some step is a user's kernel with `split`. */
    struct strand *strands;
    size_t strand_count;

    uint64_t chunk_units;
    struct tiling tiling;
    _Atomic uint64_t *counts; /* For the mover. */
};

struct itinerary {
    size_t *order; /* Indices of steps. Those that make nothing are left out. */
    size_t count;
    struct pass *passes;
    size_t pass_count;
};

/* Replaces what `itinerary` held. A product is tiled, and a filter made in bands, if it would need
 * more than `tile_above` bytes otherwise. */
void itinerary_draw(struct itinerary *itinerary, const struct plan *plan, uint64_t tile_above);
void itinerary_release(struct itinerary *itinerary);

/* A member's units of a pass that streams, and how many of one step's make one of those. */
struct range pass_units(const struct plan *plan, const struct itinerary *itinerary,
                        const struct pass *pass, int member, int members);
uint64_t pass_step_units(const struct plan *plan, const struct pass *pass,
                         const struct plan_step *step);

/* NULL unless the array runs through the pass. */
struct strand *pass_strand(const struct pass *pass, size_t array);

/* The rows of an image of `height` that a filter reads to make `rows`. */
struct range rows_within_reach(struct range rows, uint64_t reach, uint64_t height);

/* A product's whole extents, in the form of a tile's. */
struct tiling product_extents(const struct plan *plan, const struct plan_step *step);

#endif
