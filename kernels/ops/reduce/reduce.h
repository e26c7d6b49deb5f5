/* Partial results of `reduce`. Threads, blocks, chunks and ranks all combine by the one merge,
 * in a fixed order, so a job gives the same bits each time it runs on the same workers. */
#ifndef WARPQ_KERNELS_OPS_REDUCE_H
#define WARPQ_KERNELS_OPS_REDUCE_H

#include <math.h>

#include "kernels/kernel.h"

enum reduce_how { REDUCE_SUM, REDUCE_MIN, REDUCE_MAX, REDUCE_MEAN, REDUCE_STD };

struct reduce_params {
    enum reduce_how how;
};

/* The scratch memory holds one partial result for each of this many blocks or stripes. */
#define REDUCE_MAX_PARTS 2048

/* With a count of zero it stands for no elements, whatever the rest holds. */
struct partial {
    uint64_t count;
    union scalar value; /* Sum, min, max: of the input's kind. Mean: a real sum. Std: the mean. */
    double squares;     /* Std: the sum of squared distances from the mean. */
};

/* Whether `b` should replace `a` as the extreme. NaN wins, and then stays. */
BOTH_BACK_ENDS bool extreme_yields(enum reduce_how how, enum dtype_kind kind, union scalar a,
                                   union scalar b)
{
    if (kind == KIND_FLOAT)
        return isnan(b.real) || (how == REDUCE_MIN ? b.real < a.real : b.real > a.real);
    bool less = kind == KIND_SIGNED ? b.sint < a.sint : b.uint < a.uint;
    return less == (how == REDUCE_MIN);
}

BOTH_BACK_ENDS struct partial partial_merge(enum reduce_how how, enum dtype_kind kind,
                                            struct partial a, struct partial b)
{
    if (a.count == 0 || b.count == 0)
        return a.count ? a : b;
    if (how == REDUCE_MIN || how == REDUCE_MAX) {
        if (extreme_yields(how, kind, a.value, b.value))
            a.value = b.value;
    } else if (how == REDUCE_STD) {
        /* Chan's update never subtracts two large sums. */
        double gap = b.value.real - a.value.real;
        double weight = (double)b.count / (double)(a.count + b.count);
        a.squares += b.squares + gap * gap * (double)a.count * weight;
        a.value.real += gap * weight;
    } else if (how == REDUCE_MEAN || kind == KIND_FLOAT) {
        a.value.real += b.value.real;
    } else {
        a.value.uint += b.value.uint;
    }
    a.count += b.count;
    return a;
}

BOTH_BACK_ENDS union scalar partials_finish(enum reduce_how how, enum dtype_kind kind,
                                            const struct partial *partials, uint64_t count)
{
    struct partial all = partials[0];
    for (uint64_t i = 1; i < count; i++)
        all = partial_merge(how, kind, all, partials[i]);
    if (how == REDUCE_MEAN)
        all.value.real = all.count > 0 ? all.value.real / (double)all.count : NAN;
    if (how == REDUCE_STD)
        all.value.real = all.count > 1 ? sqrt(all.squares / (double)(all.count - 1)) : NAN;
    return all.value;
}

#endif
