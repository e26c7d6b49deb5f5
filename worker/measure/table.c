#include "worker/measure/table.h"

#include <math.h>
#include <string.h>

#include "proto/base.h"

static const struct cost unknown_cost = {NAN, NAN};

static struct row row_for_call(const struct metered_call *call, const char *library_name)
{
    struct row row = {
        .call = call, .launches = 1, .cost = call->stage == STAGE_PEER ? unknown_cost : call->cost};
    meter_name_kernel(call, library_name, row.name);
    return row;
}

/* A launch that was credited with none of its call's work takes none away from its row. */
static double add_credited(double a, double b)
{
    return isnan(a) ? b : isnan(b) ? a : a + b;
}

/* Rows stand in the order of their steps, though the steps of a chain take turns. */
static void table_add(struct table *table, struct row added)
{
    size_t end = table->count;
    while (end > 0 && table->rows[end - 1].call->step > added.call->step)
        end--;
    for (size_t i = end; i-- > 0 && table->rows[i].call->step == added.call->step;) {
        struct row *row = &table->rows[i];
        if (strcmp(row->name, added.name) != 0)
            continue;
        row->launches += added.launches;
        row->seconds += added.seconds;
        row->cost.bytes = add_credited(row->cost.bytes, added.cost.bytes);
        row->cost.flops = add_credited(row->cost.flops, added.cost.flops);
        if (added.seconds > row->longest_s) {
            row->longest_s = added.seconds;
            row->shape = added.shape;
        }
        return;
    }
    added.longest_s = added.seconds;
    table->rows = alloc_grow(table->rows, table->count, sizeof added);
    memmove(&table->rows[end + 1], &table->rows[end], (table->count++ - end) * sizeof added);
    table->rows[end] = added;
}

/* Where a library answers one call with several kernels, the longest is credited with the work. */
static void add_traced_call(struct table *table, const struct metered_call *call,
                            const struct trace_record *launches, size_t count)
{
    size_t longest = 0;
    for (size_t i = 1; i < count; i++)
        if (trace_seconds(&launches[i]) > trace_seconds(&launches[longest]))
            longest = i;
    for (size_t i = 0; i < count; i++) {
        struct row row = row_for_call(call, launches[i].library_name);
        row.seconds = trace_seconds(&launches[i]);
        row.shape = &launches[i].shape;
        row.counters = launches[i].counters;
        if (i != longest)
            row.cost = unknown_cost;
        table_add(table, row);
    }
}

static void add_untraced_call(struct table *table, const struct metered_call *call,
                              enum backend backend)
{
    struct row row = row_for_call(call, "");
    row.seconds = 1e-9 * (double)(call->end_ns - call->start_ns);
    if (backend != BACKEND_CPU)
        row.launches = row.seconds = NAN;
    table_add(table, row);
}

struct table table_of(const struct meter *meter)
{
    struct table table = {0};
    size_t next = 0;
    for (size_t i = 0; i < meter->call_count; i++) {
        size_t first = next;
        while (next < meter->launch_count && meter->launches[next].tag == i)
            next++;
        if (next > first)
            add_traced_call(&table, &meter->calls[i], &meter->launches[first], next - first);
        else if (meter->calls[i].stage == STAGE_KERNEL)
            add_untraced_call(&table, &meter->calls[i], meter->instruments->device->backend);
    }
    return table;
}
