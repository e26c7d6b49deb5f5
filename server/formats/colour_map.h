/* Gives each value of an array a colour. A larger value is never darker. */
#ifndef WARPQ_SERVER_FORMATS_COLOUR_MAP_H
#define WARPQ_SERVER_FORMATS_COLOUR_MAP_H

#include "proto/shape.h"

#define COLOUR_MAP_SAMPLES 4096

struct colour_map {
    double least, most; /* Of the finite values. */
    bool ranks;
    uint64_t stride, until_sample;
    size_t sample_count;
    double samples[COLOUR_MAP_SAMPLES];
};

/* Show it all the values in order, then settle it, and then paint. */
void colour_map_start(struct colour_map *map, const struct shape *shape);
void colour_map_survey(struct colour_map *map, enum dtype dtype, const void *values, size_t count);
void colour_map_settle(struct colour_map *map);
void colour_map_paint(const struct colour_map *map, enum dtype dtype, const void *values,
                      size_t count, uint8_t *rgb);

#endif
