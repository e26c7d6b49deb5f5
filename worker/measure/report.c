#include "worker/measure/report.h"

#include <math.h>
#include <stdlib.h>

#include "proto/base.h"
#include "proto/json.h"
#include "worker/measure/table.h"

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

static json_t *shape_to_json(const struct row *row)
{
    const struct launch_shape *shape = row->shape;
    if (!shape)
        return json_pack("{s:n, s:n, s:n, s:n, s:n, s:n, s:{s:n, s:n, s:n, s:n}}", "grid", "block",
                         "registers", "shared_bytes", "local_bytes", "cooperative", "occupancy",
                         "theoretical", "limiter", "blocks_per_sm", "achieved");
    const struct compiled_facts *compiled = row->call->compiled;
    return json_pack(
        "{s:[iii], s:[iii], s:i, s:i, s:i, s:b, s:{s:o, s:s?, s:o, s:o}}", "grid", shape->grid[0],
        shape->grid[1], shape->grid[2], "block", shape->block[0], shape->block[1], shape->block[2],
        "registers", shape->registers, "shared_bytes", shape->shared_bytes, "local_bytes",
        compiled ? compiled->local_bytes : shape->local_bytes, "cooperative", shape->cooperative,
        "occupancy", "theoretical", json_measured(shape->occupancy), "limiter", shape->limiter,
        "blocks_per_sm", shape->limiter ? json_integer(shape->blocks_per_sm) : json_null(),
        "achieved",
        json_measured(row->counters ? row->counters[COUNTER_WARPS_ACTIVE_PERCENT] / 100 : NAN));
}

static json_t *counters_to_json(const double *c)
{
    if (!c)
        return json_null();
    const struct {
        const char *name;
        json_t *value;
    } figures[] = {
        {"dram_bytes", json_measured_count(c[COUNTER_DRAM_BYTES])},
        {"dram_read_bytes", json_measured_count(c[COUNTER_DRAM_READ_BYTES])},
        {"dram_write_bytes", json_measured_count(c[COUNTER_DRAM_WRITE_BYTES])},
        {"sectors_per_request",
         json_measured((c[COUNTER_LOAD_SECTORS] + c[COUNTER_STORE_SECTORS]) /
                       (c[COUNTER_LOAD_REQUESTS] + c[COUNTER_STORE_REQUESTS]))},
        {"sectors_per_load", json_measured(c[COUNTER_LOAD_SECTORS] / c[COUNTER_LOAD_REQUESTS])},
        {"sectors_per_store", json_measured(c[COUNTER_STORE_SECTORS] / c[COUNTER_STORE_REQUESTS])},
        {"bank_conflicts", json_measured_count(c[COUNTER_BANK_CONFLICTS])},
        {"shared_wavefronts", json_measured_count(c[COUNTER_SHARED_WAVEFRONTS])},
        {"active_threads_per_warp", json_measured(c[COUNTER_THREADS_PER_WARP])},
        {"working_threads_per_warp", json_measured(c[COUNTER_WORKING_THREADS_PER_WARP])},
        {"issue_fraction", json_measured(c[COUNTER_ISSUE_PERCENT] / 100)},
    };
    json_t *json = json_object();
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        json_object_set_new(json, figures[i].name, figures[i].value);
    return json;
}

/* Only a user's kernel is theirs to mend. */
static json_t *advice_for_row(const struct row *row, double bandwidth_fraction,
                              const struct gpu_info *gpu)
{
    const struct launch_shape *shape = row->shape;
    if (!shape || !row->call->compiled)
        return json_array();
    const struct arch *arch = arch_of(gpu->major, gpu->minor);
    double peak_flops =
        arch ? 2.0 * arch->float32_lanes * gpu->multiprocessors * gpu->clock_hz : NAN;
    return advice_for_kernel(
        &(struct kernel_figures){.arch = arch,
                                 .demand = {shape->block[0] * shape->block[1] * shape->block[2],
                                            shape->registers, shape->shared_bytes},
                                 .compiled = row->call->compiled,
                                 .blocks = (double)shape->grid[0] * shape->grid[1] * shape->grid[2],
                                 .multiprocessors = gpu->multiprocessors,
                                 .bandwidth_fraction = bandwidth_fraction,
                                 .flops_fraction = row->cost.flops / row->seconds / peak_flops,
                                 .counters = row->counters});
}

static json_t *row_to_json(const struct row *row, int member, const struct gpu_info *gpu)
{
    const struct plan_step *step = row->call->step;
    double rate = row->cost.bytes / row->seconds;
    double fraction = gpu->peak_bytes_per_s > 0 ? rate / gpu->peak_bytes_per_s : NAN;
    json_t *json = json_pack(
        "{s:o, s:s, s:s?, s:i, s:o, s:o}", "name", json_lossy_string(row->name), "op",
        step->op->name, "step", *step->name ? step->name : NULL, "rank", member, "launches",
        json_measured_count(row->launches), "seconds", json_measured(row->seconds));
    json_object_update_new(json, shape_to_json(row));
    json_object_update_new(
        json, json_pack("{s:o, s:s?, s:o, s:o, s:o, s:s?, s:o, s:o}", "bytes",
                        json_measured_count(row->cost.bytes), "bytes_from",
                        isnan(row->cost.bytes) ? NULL : row->call->bytes_from, "flops",
                        json_measured_count(row->cost.flops), "bytes_per_s", json_measured(rate),
                        "bandwidth_fraction", json_measured(fraction), "bound",
                        bound_of(row, fraction, gpu), "counters", counters_to_json(row->counters),
                        "advice", advice_for_row(row, fraction, gpu)));
    return json;
}

/* What is said of the whole job goes with the longest kernel that the job asked for. */
static double weight_of(const struct row *row)
{
    return row->call->stage == STAGE_KERNEL && !row->call->step->implied ? row->seconds : 0;
}

static json_t *kernels_to_json(const struct meter *meter, int member,
                               const struct stage_times *times)
{
    struct table table = table_of(meter);
    json_t *kernels = json_array();
    size_t longest = 0;
    for (size_t i = 0; i < table.count; i++) {
        json_array_append_new(kernels, row_to_json(&table.rows[i], member, &meter->device->gpu));
        if (weight_of(&table.rows[i]) > weight_of(&table.rows[longest]))
            longest = i;
    }
    if (meter->tracer)
        advice_add_transfers(json_member(json_array_get(kernels, longest), "advice"),
                             (double)meter->bytes[STAGE_COPY_IN],
                             1e-9 * (double)times->busy_ns[STAGE_COPY_IN],
                             1e-9 * (double)times->busy_ns[STAGE_KERNEL]);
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
    return json_pack("{s:s?, s:s?, s:s?, s:{s:o, s:o, s:o, s:o}, s:o}", "transport", transport,
                     "unmeasured", seen ? NULL : meter->refusal.message, "unprofiled",
                     meter->unprofiled.status == WQ_OK ? NULL : meter->unprofiled.message, "sums",
                     "summed_s", seconds_if(seen, times.summed_ns), "hidden_s",
                     seconds_if(seen, times.hidden_ns), "stages", stages, "transfers", transfers,
                     "kernels", kernels_to_json(meter, member, &times));
}
