/* Colour is weighed in float64. Grey is copied, and so keeps its bits. */
#include "kernels/device/cpu/parallel.h"
#include "kernels/device/cpu/runs.h"
#include "kernels/ops/greyscale/greyscale.h"
#include "proto/element.h"

static void weigh_run(const struct op_call *call, struct run run, double *greys, double *spare)
{
    (void)spare;
    const struct greyscale_params *params = call->params;
    uint64_t channels = (uint64_t)params->image.channels;
    uint64_t at = ((uint64_t)run.row - call->first) * (uint64_t)params->image.pitch +
                  (uint64_t)run.first * channels;
    for (int i = 0; i < run.count; i++, at += channels)
        for (uint64_t c = 0; c < 3; c++)
            greys[i] +=
                params->weights[c] * element_load_real(call->output_dtype, call->inputs[0], at + c);
}

static void copy_first_channel(const struct op_call *call, struct image image)
{
    size_t size = dtype_size(call->output_dtype);
    uint64_t pixels = call->count * (uint64_t)image.width;
#pragma omp parallel for if (pixels >= PARALLEL_MIN_ELEMENTS)
    for (uint64_t i = 0; i < pixels; i++)
        memcpy((char *)call->output + i * size,
               (const char *)call->inputs[0] + i * (uint64_t)image.channels * size, size);
}

static enum status run(const struct op_call *call, struct error *err)
{
    (void)err;
    struct image image = ((const struct greyscale_params *)call->params)->image;
    if (image.channels < 3)
        copy_first_channel(call, image);
    else
        runs_make(call, image.width, 0, weigh_run);
    return WQ_OK;
}

const struct op_kernels greyscale_cpu = {.run = run};
