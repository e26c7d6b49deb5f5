/* The iteration as it is written. Pixels differ in cost, so threads take them in small runs. */
#include "kernels/ops/mandelbrot/mandelbrot.h"

#define DEFINE_ESCAPE(name, real)                                                                  \
    static int32_t name(real cx, real cy, int32_t iterations)                                      \
    {                                                                                              \
        real x = cx;                                                                               \
        real y = cy;                                                                               \
        int32_t n = 1;                                                                             \
        for (; n < iterations && x * x + y * y <= 4; n++) {                                        \
            real product = x * y;                                                                  \
            x = x * x - y * y + cx;                                                                \
            y = 2 * product + cy;                                                                  \
        }                                                                                          \
        return n;                                                                                  \
    }

DEFINE_ESCAPE(escape_float32, float)
DEFINE_ESCAPE(escape_float64, double)

static enum status run(const struct op_call *call, struct error *err)
{
    (void)err;
    const struct mandelbrot_params *view = call->params;
    uint64_t width = (uint64_t)view->width;
    int32_t iterations = (int32_t)view->iterations;
    int32_t *counts = call->output;
#pragma omp parallel for schedule(dynamic, 256) if (call->count * width > 256)
    for (uint64_t i = 0; i < call->count * width; i++) {
        double cx = mandelbrot_real(view, (int)(i % width));
        double cy = mandelbrot_imaginary(view, (int)(call->first + i / width));
        counts[i] = view->precision == MANDELBROT_FLOAT32
                        ? escape_float32((float)cx, (float)cy, iterations)
                        : escape_float64(cx, cy, iterations);
    }
    return WQ_OK;
}

const struct op_kernels mandelbrot_cpu = {.run = run};
