#include "worker/measure/report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/json.h"

/* All launches of one kernel in one step. An unknown figure is NaN, and so stays unknown in sums.
 */
struct row {
    const struct plan_step *step;
    char name[KERNEL_NAME_SIZE];
    double launches, seconds, longest_s;
    struct cost cost;
    const struct launch_shape *shape; /* Of the longest launch; NULL if none was traced. */
};

struct table {
    struct row *rows;
    size_t count;
};

static const struct cost unknown_cost = {NAN, NAN};

static struct row row_for_call(const struct metered_call *call, const char *library_name)
{
    struct row row = {.step = call->step,
                      .launches = 1,
                      .cost = call->stage == STAGE_PEER ? unknown_cost : call->cost};
    if (*library_name)
        text_copy(row.name, sizeof row.name, library_name);
    else
        snprintf(row.name, sizeof row.name, "%s%s%s", call->step->op->name, call->role ? "_" : "",
                 call->role ? call->role : "");
    return row;
}

static void table_add(struct table *table, struct row added)
{
    for (size_t i = table->count; i-- > 0 && table->rows[i].step == added.step;) {
        struct row *row = &table->rows[i];
        if (strcmp(row->name, added.name) != 0)
            continue;
        row->launches += added.launches;
        row->seconds += added.seconds;
        row->cost.bytes += added.cost.bytes;
        row->cost.flops += added.cost.flops;
        if (added.seconds > row->longest_s) {
            row->longest_s = added.seconds;
            row->shape = added.shape;
        }
        return;
    }
    added.longest_s = added.seconds;
    *APPEND(table->rows, table->count) = added;
}

static double seconds_of(const struct trace_record *launch)
{
    return 1e-9 * (double)(launch->end_ns - launch->start_ns);
}

/* Where a library answers one call with several kernels, the longest is credited with the work. */
static void add_traced_call(struct table *table, const struct metered_call *call,
                            const struct trace_record *launches, size_t count)
{
    size_t longest = 0;
    for (size_t i = 1; i < count; i++)
        if (seconds_of(&launches[i]) > seconds_of(&launches[longest]))
            longest = i;
    for (size_t i = 0; i < count; i++) {
        struct row row = row_for_call(call, launches[i].library_name);
        row.seconds = seconds_of(&launches[i]);
        row.shape = &launches[i].shape;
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

static struct table tabulate(const struct meter *meter)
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
            add_untraced_call(&table, &meter->calls[i], meter->device->backend);
    }
    return table;
}

/* The rule is stated in docs/metrics.md. */
static const char *bound_of(const struct row *row, double bandwidth_fraction,
                            const struct gpu_info *gpu)
{
    if (!row->shape || isnan(bandwidth_fraction))
        return NULL;
    if (bandwidth_fraction >= 0.5)
        return "memory";
    const int *grid = row->shape->grid;
    if (row->seconds / row->launches < 20e-6 ||
        2.0 * grid[0] * grid[1] * grid[2] < gpu->multiprocessors)
        return "latency";
    if (isnan(row->cost.flops))
        return NULL;
    return row->cost.flops >= 4 * row->cost.bytes ? "compute" : "latency";
}

static json_t *shape_to_json(const struct launch_shape *shape)
{
    if (!shape)
        return json_pack("{s:n, s:n, s:n, s:n, s:n, s:n, s:{s:n, s:n, s:n, s:n}}", "grid", "block",
                         "registers", "shared_bytes", "local_bytes", "cooperative", "occupancy",
                         "theoretical", "limiter", "blocks_per_sm", "achieved");
    return json_pack("{s:[iii], s:[iii], s:i, s:i, s:i, s:b, s:{s:o, s:s?, s:o, s:n}}", "grid",
                     shape->grid[0], shape->grid[1], shape->grid[2], "block", shape->block[0],
                     shape->block[1], shape->block[2], "registers", shape->registers,
                     "shared_bytes", shape->shared_bytes, "local_bytes", shape->local_bytes,
                     "cooperative", shape->cooperative, "occupancy", "theoretical",
                     json_measured(shape->occupancy), "limiter", shape->limiter, "blocks_per_sm",
                     shape->limiter ? json_integer(shape->blocks_per_sm) : json_null(), "achieved");
}

static json_t *row_to_json(const struct row *row, int member, const struct gpu_info *gpu)
{
    double rate = row->cost.bytes / row->seconds;
    double fraction = gpu->peak_bytes_per_s > 0 ? rate / gpu->peak_bytes_per_s : NAN;
    json_t *json = json_pack(
        "{s:o, s:s, s:s?, s:i, s:o, s:o}", "name", json_lossy_string(row->name), "op",
        row->step->op->name, "step", *row->step->name ? row->step->name : NULL, "rank", member,
        "launches", json_measured_count(row->launches), "seconds", json_measured(row->seconds));
    json_object_update_new(json, shape_to_json(row->shape));
    json_object_update_new(json, json_pack("{s:o, s:s?, s:o, s:o, s:o, s:s?, s:n, s:[]}", "bytes",
                                           json_measured_count(row->cost.bytes), "bytes_from",
                                           isnan(row->cost.bytes) ? NULL : "shapes", "flops",
                                           json_measured_count(row->cost.flops), "bytes_per_s",
                                           json_measured(rate), "bandwidth_fraction",
                                           json_measured(fraction), "bound",
                                           bound_of(row, fraction, gpu), "counters", "advice"));
    return json;
}

static json_t *kernels_to_json(const struct meter *meter, int member)
{
    struct table table = tabulate(meter);
    json_t *kernels = json_array();
    for (size_t i = 0; i < table.count; i++)
        json_array_append_new(kernels, row_to_json(&table.rows[i], member, &meter->device->gpu));
    free(table.rows);
    return kernels;
}

static json_t *seconds_if(bool measured, uint64_t ns)
{
    return measured ? json_real(1e-9 * (double)ns) : json_null();
}

static json_t *transfer_to_json(const struct meter *meter, const struct stage_times *times,
                                enum stage stage)
{
    if (meter->device->backend == BACKEND_CPU && stage != STAGE_PEER)
        return json_pack("{s:n, s:n}", "bytes", "seconds");
    return json_pack("{s:I, s:o}", "bytes", (json_int_t)meter->bytes[stage], "seconds",
                     seconds_if(meter_sees_device(meter), times->busy_ns[stage]));
}

json_t *report_build(struct meter *meter, int member, const char *transport)
{
    struct stage_times times = timeline_measure(&meter->timeline);
    bool seen = meter_sees_device(meter);
    json_t *stages = json_pack("{s:o, s:o, s:o, s:o, s:o}", "read_s",
                               seconds_if(true, times.busy_ns[STAGE_READ]), "copy_in_s",
                               seconds_if(seen, times.busy_ns[STAGE_COPY_IN]), "kernels_s",
                               seconds_if(seen, times.busy_ns[STAGE_KERNEL]), "copy_out_s",
                               seconds_if(seen, times.busy_ns[STAGE_COPY_OUT]), "write_s",
                               seconds_if(true, times.busy_ns[STAGE_WRITE]));
    json_t *transfers =
        json_pack("{s:o, s:o, s:o}", "h2d", transfer_to_json(meter, &times, STAGE_COPY_IN), "d2h",
                  transfer_to_json(meter, &times, STAGE_COPY_OUT), "peer",
                  transfer_to_json(meter, &times, STAGE_PEER));
    return json_pack("{s:s?, s:s?, s:{s:o, s:o, s:o, s:o}, s:o}", "transport", transport,
                     "unmeasured", seen ? NULL : meter->refusal.message, "sums", "summed_s",
                     seconds_if(seen, times.summed_ns), "hidden_s",
                     seconds_if(seen, times.hidden_ns), "stages", stages, "transfers", transfers,
                     "kernels", kernels_to_json(meter, member));
}
