/* A radix sort, a byte at a time from the lowest. Each stripe of the elements is one thread's. */
#include <stdlib.h>
#include <string.h>

#include "kernels/device/cpu/parallel.h"
#include "kernels/ops/sort/sort.h"
#include "proto/base.h"

enum { DIGITS = 256, MAX_STRIPES = 64 };

struct pass {
    struct sort_order order;
    uint64_t count;
    const char *from;
    char *to;
    size_t byte;
};

static uint8_t digit_at(const struct pass *pass, uint64_t i)
{
    return (uint8_t)(sort_key_at(pass->order, pass->from, i) >> 8 * pass->byte);
}

static void distribute(const struct pass *pass)
{
    uint64_t count = pass->count;
    uint64_t each = max_u64(divide_up(count, MAX_STRIPES), PARALLEL_MIN_ELEMENTS);
    uint64_t stripes = divide_up(count, each);
    size_t size = pass->order.size;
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

static enum status sort(const struct op_call *call, struct error *err)
{
    (void)err;
    const struct sort_run *run = call->params;
    struct pass pass = {run->params->order, run->count, .from = run->from};
    for (; pass.byte < pass.order.size; pass.byte++) {
        pass.to = (pass.order.size - pass.byte) % 2 == 1 ? run->to : run->scratch;
        distribute(&pass);
        pass.from = pass.to;
    }
    return WQ_OK;
}

static enum status sample(const struct op_call *call, struct error *err)
{
    (void)err;
    const struct sort_sampling *sampling = call->params;
    for (uint64_t i = 0; i < sampling->count; i++)
        sort_take_sample(sampling, i);
    return WQ_OK;
}

static void merge_stripe(const struct sort_merge *pair, uint64_t first, uint64_t end)
{
    size_t size = pair->order.size;
    uint64_t split = sort_merge_split(pair, first);
    uint64_t next[2] = {split, first - split};
    for (uint64_t i = first; i < end; i++) {
        int run =
            next[0] == pair->counts[0] ||
            (next[1] < pair->counts[1] && sort_key_at(pair->order, pair->runs[1], next[1]) <
                                              sort_key_at(pair->order, pair->runs[0], next[0]));
        memcpy(pair->to + i * size, pair->runs[run] + next[run]++ * size, size);
    }
}

static enum status merge(const struct op_call *call, struct error *err)
{
    (void)err;
    const struct sort_merge *pair = call->params;
    uint64_t count = pair->counts[0] + pair->counts[1];
#pragma omp parallel for if (count > PARALLEL_MIN_ELEMENTS)
    for (uint64_t first = 0; first < count; first += PARALLEL_MIN_ELEMENTS)
        merge_stripe(pair, first, min_u64(first + PARALLEL_MIN_ELEMENTS, count));
    return WQ_OK;
}

static enum status run(const struct op_call *call, struct error *err)
{
    static const struct sort_kernels kernels = {sort, sample, merge};
    return sort_solve(call, &kernels, err);
}

const struct op_kernels sort_cpu = {.run = run};
