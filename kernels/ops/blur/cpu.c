/* Each run of the output is summed down the columns, and then along its row. */
#include <stdlib.h>
#include <string.h>

#include "kernels/device/cpu/runs.h"
#include "kernels/ops/blur/blur.h"

static int halo_of(const struct blur_params *params)
{
    return 2 * (int)params->radius * params->image.channels;
}

static void divide_by_neighbours(const struct blur_params *params, struct run run, double *sums)
{
    int radius = (int)params->radius;
    struct image image = params->image;
    double weight = params->weights[0] * (image.width > 1 ? params->weights[0] : 1);
    double rows = weight * blur_neighbours(run.row, radius, image.height);
    for (int i = 0; i < run.count; i++)
        sums[i] /= rows * blur_neighbours((run.first + i) / image.channels, radius, image.width);
}

static void blur_run(const struct op_call *call, struct run run, double *sums, double *spare)
{
    const struct blur_params *params = call->params;
    int radius = (int)params->radius;
    /* Along a row of one pixel there is nothing to mix. */
    int across = params->image.width == 1 ? 0 : radius;
    int halo = across > 0 ? halo_of(params) : 0;
    struct run wider = {run.row - radius, run.first - halo / 2, run.count + halo};
    double *columns = spare + wider.count;
    memset(columns, 0, (size_t)wider.count * sizeof *columns);
    for (int k = -radius; k <= radius; k++, wider.row++) {
        run_read(call, params->image, blur_border(params), wider, spare);
        run_add_scaled(columns, spare, params->weights[abs(k)], wider.count);
    }
    for (int k = -across; k <= across; k++, columns += params->image.channels)
        run_add_scaled(sums, columns, across > 0 ? params->weights[abs(k)] : 1, run.count);
    if (!params->gaussian)
        divide_by_neighbours(params, run, sums);
}

static enum status run(const struct op_call *call, struct error *err)
{
    (void)err;
    const struct blur_params *params = call->params;
    runs_make(call, params->image.pitch, halo_of(params), blur_run);
    return WQ_OK;
}

const struct op_kernels blur_cpu = {.run = run};
