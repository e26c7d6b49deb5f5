/* The picture is cut into ever smaller tiles, and each keeps only those of its parent's sites that
 * may be nearest somewhere in it. A site is dropped if the one nearest to the tile's middle, the
 * favourite, beats it at every corner. That holds however the sites are spread, inside the picture
 * or far outside. Lists stay in the sites' order, so the first of equals has the lowest index. */
#ifndef WARPQ_KERNELS_OPS_VORONOI_H
#define WARPQ_KERNELS_OPS_VORONOI_H

#include <math.h>

#include "kernels/image.h"

#define VORONOI_MAX_SITES (1 << 26)

/* The GPU's levels of square tiles. Each level's side is a quarter of the one before. */
#define VORONOI_MAX_LEVELS 8
#define VORONOI_LAST_SIDE 64

/* A level's lists have room for this many sites in all. Evenly spread ones are each in five. */
#define VORONOI_ROOM(sites, tiles) (8 * (uint64_t)(sites) + 32 * (uint64_t)(tiles))

struct site {
    double x, y;
};

/* A tile's sites, by index. With no `indices` they are all there are. */
struct site_list {
    const int32_t *indices;
    int count;
};

struct voronoi_level {
    int side;
    uint64_t lists, indices, room; /* The first two are offsets in the scratch memory. */
};

struct voronoi_params {
    int64_t width, height;
    int sites;
    int level_count;
    struct voronoi_level levels[VORONOI_MAX_LEVELS];
};

struct tile {
    struct site middle;
    double half_width, half_height; /* To the centres of its outermost pixels. */
};

BOTH_BACK_ENDS struct tile tile_at(int left, int top, int width, int height)
{
    struct tile tile = {{left + 0.5 * (width - 1), top + 0.5 * (height - 1)},
                        0.5 * (width - 1),
                        0.5 * (height - 1)};
    return tile;
}

BOTH_BACK_ENDS double distance_squared(struct site a, struct site b)
{
    return product_rounded(a.x - b.x, a.x - b.x) + product_rounded(a.y - b.y, a.y - b.y);
}

/* How much farther a site is than the favourite, in squares, is linear in the place, and so least
 * at a corner. The margin is some 30 times what rounding can do to that, and to a pixel's
 * distances. */
BOTH_BACK_ENDS bool may_be_nearest(struct tile tile, struct site favourite, struct site site,
                                   bool is_favourite)
{
    double distance = distance_squared(site, tile.middle);
    if (!(distance < INFINITY))
        return false;
    if (site.x == favourite.x && site.y == favourite.y)
        return is_favourite;
    double lead = distance - distance_squared(favourite, tile.middle) -
                  2 * (fabs(site.x - favourite.x) * tile.half_width +
                       fabs(site.y - favourite.y) * tile.half_height);
    double reach = tile.half_width + tile.half_height;
    return lead <= 1e-13 * (distance + reach * reach);
}

#endif
