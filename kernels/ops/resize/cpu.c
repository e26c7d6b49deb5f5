/* Each element mixes four old ones: along the two rows, and then between those. */
#include "kernels/device/cpu/runs.h"
#include "kernels/ops/resize/resize.h"
#include "proto/element.h"

static double along_row(const struct op_call *call, int64_t row, struct between x, int channel)
{
    struct image image = ((const struct resize_params *)call->params)->image;
    int64_t at = row * image.pitch + channel;
    double before = element_load_real(call->output_dtype, call->inputs[0],
                                      (uint64_t)(at + x.before * image.channels));
    double after = element_load_real(call->output_dtype, call->inputs[0],
                                     (uint64_t)(at + x.after * image.channels));
    return RESIZE_MIX(before, after, x.share);
}

static void resize_run(const struct op_call *call, struct run run, double *reals, double *spare)
{
    (void)spare;
    const struct resize_params *params = call->params;
    struct image image = params->image;
    struct between y =
        resize_between(run.row, (double)image.height / (double)params->height, image.height);
    for (int i = 0; i < run.count; i++) {
        int channel = (run.first + i) % image.channels;
        struct between x = resize_between((run.first + i) / image.channels,
                                          image.width / (double)params->width, image.width);
        double above = along_row(call, y.before, x, channel);
        double below = along_row(call, y.after, x, channel);
        reals[i] = RESIZE_MIX(above, below, y.share);
    }
}

static enum status run(const struct op_call *call, struct error *err)
{
    (void)err;
    const struct resize_params *params = call->params;
    runs_make(call, (int)params->width * params->image.channels, 0, resize_run);
    return WQ_OK;
}

const struct op_kernels resize_cpu = {.run = run};
