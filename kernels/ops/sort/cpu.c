/* A radix sort, a byte at a time from the lowest. Each stripe of the elements is one thread's. */
#include <math.h>
#include <stdlib.h>

#include "kernels/device/cpu/parallel.h"
#include "kernels/ops/sort/sort.h"
#include "proto/base.h"
#include "proto/element.h"

enum { DIGITS = 256, MAX_STRIPES = 64 };

struct pass {
    const struct sort_params *params;
    enum dtype dtype;
    const char *from;
    char *to;
    size_t byte;
};

/* Of a key whose order as an unsigned number is the one asked for. */
static uint8_t digit_at(const struct pass *pass, uint64_t i)
{
    size_t size = dtype_size(pass->dtype);
    enum dtype_kind kind = dtype_kind(pass->dtype);
    const uint8_t *bytes = (const uint8_t *)pass->from + i * size;
    unsigned digit = bytes[pass->byte];
    if (kind == KIND_FLOAT && isnan(element_load(pass->dtype, bytes, 0).real))
        return DIGITS - 1;
    if (kind == KIND_FLOAT && bytes[size - 1] >= 0x80)
        digit = ~digit;
    else if (pass->byte == size - 1 && (kind == KIND_FLOAT || kind == KIND_SIGNED))
        digit ^= 0x80;
    return (uint8_t)(pass->params->descending ? ~digit : digit);
}

static void distribute(const struct pass *pass)
{
    uint64_t count = pass->params->count;
    uint64_t each = max_u64(divide_up(count, MAX_STRIPES), PARALLEL_MIN_ELEMENTS);
    uint64_t stripes = divide_up(count, each);
    size_t size = dtype_size(pass->dtype);
    uint64_t(*places)[DIGITS] = alloc_zeroed(stripes, sizeof *places);
#pragma omp parallel for if (stripes > 1)
    for (uint64_t s = 0; s < stripes; s++)
        for (uint64_t i = s * each; i < min_u64((s + 1) * each, count); i++)
            places[s][digit_at(pass, i)]++;
    uint64_t end = 0;
    for (int digit = 0; digit < DIGITS; digit++) {
        for (uint64_t s = 0; s < stripes; s++) {
            end += places[s][digit];
            places[s][digit] = end - places[s][digit];
        }
    }
#pragma omp parallel for if (stripes > 1)
    for (uint64_t s = 0; s < stripes; s++)
        for (uint64_t i = s * each; i < min_u64((s + 1) * each, count); i++)
            memcpy(pass->to + places[s][digit_at(pass, i)]++ * size, pass->from + i * size, size);
    free(places);
}

static enum status run(const struct op_call *call, struct error *err)
{
    (void)err;
    struct pass pass = {call->params, call->output_dtype, .from = call->inputs[0]};
    for (size_t size = dtype_size(pass.dtype); pass.byte < size; pass.byte++) {
        pass.to = (size - pass.byte) % 2 == 1 ? call->output : call->scratch;
        distribute(&pass);
        pass.from = pass.to;
    }
    return WQ_OK;
}

const struct op_kernels sort_cpu = {.run = run};
