/* Each weight adds a shifted run of the image to a run of the output. */
#include "kernels/device/cpu/runs.h"
#include "kernels/ops/convolve/convolve.h"

static int halo_of(const struct convolve_params *params)
{
    return (params->columns - 1) * params->image.channels;
}

static void convolve_run(const struct op_call *call, struct run run, double *sums, double *spare)
{
    const struct convolve_params *params = call->params;
    struct run wider = {run.row - params->rows / 2, run.first - halo_of(params) / 2,
                        run.count + halo_of(params)};
    for (int row = 0; row < params->rows; row++, wider.row++) {
        run_read(call, params->image, params->border, wider, spare);
        const double *reals = spare;
        for (int column = 0; column < params->columns; column++, reals += params->image.channels) {
            double weight = convolve_weight(params, call->inputs[1], row, column);
            if (weight != 0)
                run_add_scaled(sums, reals, weight, run.count);
        }
    }
}

static enum status run(const struct op_call *call, struct error *err)
{
    (void)err;
    const struct convolve_params *params = call->params;
    runs_make(call, params->image.pitch, halo_of(params), convolve_run);
    return WQ_OK;
}

const struct op_kernels convolve_cpu = {.run = run};
