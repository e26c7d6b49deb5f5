#include "kernels/ops/histogram/histogram.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "proto/element.h"

#define MAX_BINS (1 << 20)

static const struct param params[] = {
    {.name = "bins",
     .type = PARAM_INT,
     .min = 1,
     .max = MAX_BINS,
     .offset = offsetof(struct histogram_params, bins),
     .help = "How many, all of one width."},
    {.name = "min",
     .type = PARAM_REAL,
     .min = -1e300,
     .max = 1e300,
     .offset = offsetof(struct histogram_params, min),
     .help = "The first bin's left edge. Values outside the bins, and NaN, are not counted."},
    {.name = "max",
     .type = PARAM_REAL,
     .min = -1e300,
     .max = 1e300,
     .offset = offsetof(struct histogram_params, max),
     .help = "The last bin's right edge, which it includes."},
    {0},
};

static enum dtype edge_dtype(enum dtype input)
{
    return dtype_kind(input) == KIND_FLOAT ? input : DTYPE_FLOAT64;
}

double histogram_rounded_edge(const struct histogram_params *histogram, enum dtype dtype,
                              int64_t edge)
{
    double room = 0;
    element_store(edge_dtype(dtype), &room, 0,
                  (union scalar){.real = histogram_edge(histogram, edge)});
    return element_load(edge_dtype(dtype), &room, 0).real;
}

/* At least the gap between neighbouring numbers of the type, anywhere in the range. */
static double spacing_in_range(const struct histogram_params *histogram, enum dtype dtype)
{
    static const struct {
        double epsilon, least_normal;
    } floats[DTYPE_COUNT] = {[DTYPE_FLOAT16] = {0x1p-10, 0x1p-14},
                             [DTYPE_BFLOAT16] = {0x1p-7, FLT_MIN},
                             [DTYPE_FLOAT32] = {FLT_EPSILON, FLT_MIN},
                             [DTYPE_FLOAT64] = {DBL_EPSILON, DBL_MIN}};
    double largest = fmax(fabs(histogram->min), fabs(histogram->max));
    return floats[dtype].epsilon * fmax(largest, floats[dtype].least_normal);
}

static bool edges_rise(const struct histogram_params *histogram, enum dtype dtype)
{
    if (isinf(histogram_rounded_edge(histogram, dtype, 0)) ||
        isinf(histogram_rounded_edge(histogram, dtype, histogram->bins)))
        return false;
    if (histogram->width > 4 * spacing_in_range(histogram, dtype))
        return true;
    for (int64_t edge = histogram->bins; edge > 0; edge--)
        if (histogram_rounded_edge(histogram, dtype, edge - 1) >=
            histogram_rounded_edge(histogram, dtype, edge))
            return false;
    return true;
}

static enum status lay_out(void *parsed, const struct shape *inputs, struct op_layout *layout,
                           struct error *err)
{
    struct histogram_params *histogram = parsed;
    enum dtype dtype = edge_dtype(inputs[0].dtype);
    if (histogram->min > histogram->max)
        return FAIL_PARAM(err, "max", "'max' is %.15g, which is less than 'min', %.15g",
                          histogram->max, histogram->min);
    if (histogram->min == histogram->max) {
        histogram->min -= 0.5;
        histogram->max += 0.5;
    }
    histogram->width = (histogram->max - histogram->min) / (double)histogram->bins;
    if (!edges_rise(histogram, dtype))
        return FAIL_PARAM(err, "bins",
                          "%s cannot hold the edges of %" PRId64 " bins from %.15g to %.15g; take "
                          "fewer bins or another range%s",
                          dtype_names[dtype], histogram->bins, histogram->min, histogram->max,
                          dtype == DTYPE_FLOAT64 ? "" : ", or add a cast step");
    enum dtype arithmetic = dtype == DTYPE_FLOAT64 ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
    histogram->doubt =
        (spacing_in_range(histogram, dtype) + 8 * spacing_in_range(histogram, arithmetic)) /
        histogram->width;
    layout->outputs[0] = (struct shape){DTYPE_INT64, 1, {(uint64_t)histogram->bins}};
    layout->partial_bytes = (size_t)histogram->bins * sizeof(uint64_t);
    layout->flops_per_unit = NAN;
    return WQ_OK;
}

const struct op histogram_op = {
    .name = "histogram",
    .summary = "How many elements fall in each of equal bins, as numpy.histogram counts them.",
    .example = "{\"op\": \"histogram\", \"params\": {\"bins\": 3, \"min\": 0, \"max\": 3}, "
               "\"inputs\": {\"x\": [0, 0.5, 1, 3, 4]}}",
    .inputs = {"x"},
    .params = params,
    .params_size = sizeof(struct histogram_params),
    .lay_out = lay_out,
};
