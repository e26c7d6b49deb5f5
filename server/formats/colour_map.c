/* Floats are measures, and are scaled evenly over their range. Integers are mostly counts or
 * labels. A Mandelbrot set's counts crowd at the low end, where an even scale shows nothing and a
 * logarithm, which would help, washes out a Voronoi diagram's labels. So half of an integer's
 * place comes from its rank among the pixels, which for evenly spread values changes nothing. */
#include "server/formats/colour_map.h"

#include <math.h>
#include <stdlib.h>

#include "proto/base.h"
#include "proto/element.h"

/* Night, indigo, sea, teal, leaf, straw, cream. */
static const uint8_t stops[][3] = {{10, 12, 44},    {38, 44, 124},   {22, 110, 168}, {36, 170, 160},
                                   {150, 208, 112}, {250, 216, 104}, {255, 250, 226}};

/* Unlike any of those. */
static const uint8_t nan_colour[3] = {208, 48, 96};

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    return b == 0 ? a : common_divisor(b, a % b);
}

void colour_map_start(struct colour_map *map, const struct shape *shape)
{
    *map = (struct colour_map){.least = INFINITY,
                               .most = -INFINITY,
                               .ranks = dtype_kind(shape->dtype) != KIND_FLOAT,
                               .stride = divide_up(shape_elements(shape), COLOUR_MAP_SAMPLES)};
    /* Else the samples would fall in a few columns. */
    while (common_divisor(map->stride, shape_row_elements(shape)) > 1)
        map->stride++;
}

void colour_map_survey(struct colour_map *map, enum dtype dtype, const void *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        double value = element_load_real(dtype, values, i);
        if (isfinite(value) && value < map->least)
            map->least = value;
        if (isfinite(value) && value > map->most)
            map->most = value;
        if (map->ranks && map->until_sample-- == 0) {
            map->samples[map->sample_count++] = value;
            map->until_sample = map->stride - 1;
        }
    }
}

static int compare_reals(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static size_t samples_below(const struct colour_map *map, double value)
{
    size_t first = 0;
    for (size_t end = map->sample_count; first < end;) {
        size_t middle = (first + end) / 2;
        if (map->samples[middle] < value)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

void colour_map_settle(struct colour_map *map)
{
    qsort(map->samples, map->sample_count, sizeof *map->samples, compare_reals);
    /* The largest value then has the top rank, however much of the picture it fills. */
    map->sample_count = samples_below(map, map->most);
}

/* From 0 to 1. */
static double place_of(const struct colour_map *map, double value)
{
    if (isinf(value))
        return value > 0;
    /* Halved, since the range of two doubles may not be one. */
    double range = map->most / 2 - map->least / 2;
    double even = range > 0 ? (value / 2 - map->least / 2) / range : 0.5;
    if (map->sample_count == 0)
        return even;
    return (even + (double)samples_below(map, value) / (double)map->sample_count) / 2;
}

static void blend_stops(double place, uint8_t *rgb)
{
    size_t gaps = COUNT_OF(stops) - 1;
    double along = place * (double)gaps;
    size_t stop = min_u64((size_t)along, gaps - 1);
    double share = along - (double)stop;
    for (int i = 0; i < 3; i++)
        rgb[i] = (uint8_t)lrint(stops[stop][i] + share * (stops[stop + 1][i] - stops[stop][i]));
}

void colour_map_paint(const struct colour_map *map, enum dtype dtype, const void *values,
                      size_t count, uint8_t *rgb)
{
    double last = NAN;
    for (size_t i = 0; i < count; i++, rgb += 3) {
        double value = element_load_real(dtype, values, i);
        if (isnan(value))
            memcpy(rgb, nan_colour, 3);
        else if (value == last)
            memcpy(rgb, rgb - 3, 3);
        else
            blend_stops(place_of(map, value), rgb);
        last = value;
    }
}
