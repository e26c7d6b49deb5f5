#include "kernels/device/cpu/runs.h"

#include <stdlib.h>

#include "kernels/device/cpu/parallel.h"
#include "proto/base.h"
#include "proto/cast.h"
#include "proto/element.h"

enum { RUN_ELEMENTS = 2048 };

static void store_run(const struct op_call *call, uint64_t at, const double *reals, int count)
{
    cast_elements(DTYPE_FLOAT64, reals, call->output_dtype,
                  (char *)call->output + at * dtype_size(call->output_dtype), (uint64_t)count,
                  &(struct cast_losses){0});
}

void runs_make(const struct op_call *call, int pitch, int halo, run_maker *maker)
{
    uint64_t across = divide_up((uint64_t)pitch, RUN_ELEMENTS);
#pragma omp parallel if (call->count * (uint64_t)pitch >= PARALLEL_MIN_ELEMENTS)
    {
        double *reals = alloc_zeroed(3 * (size_t)(RUN_ELEMENTS + halo), sizeof *reals);
#pragma omp for
        for (uint64_t i = 0; i < call->count * across; i++) {
            struct run run = {(int64_t)(call->first + i / across), (int)(i % across) * RUN_ELEMENTS,
                              RUN_ELEMENTS};
            if (run.count > pitch - run.first)
                run.count = pitch - run.first;
            memset(reals, 0, (size_t)run.count * sizeof *reals);
            maker(call, run, reals, reals + RUN_ELEMENTS);
            store_run(call, i / across * (uint64_t)pitch + (uint64_t)run.first, reals, run.count);
        }
        free(reals);
    }
}

void run_read(const struct op_call *call, struct image image, enum border border, struct run run,
              double *reals)
{
    enum dtype dtype = call->input_dtypes[0];
    int64_t row = border_place(border, run.row, image.height);
    uint64_t start = ((uint64_t)row - call->band_first) * (uint64_t)image.pitch;
    for (int i = 0; i < run.count; i++) {
        int element = row < 0 ? -1 : border_element(border, image, run.first + i);
        reals[i] =
            element < 0 ? 0 : element_load_real(dtype, call->inputs[0], start + (uint64_t)element);
    }
}
