#include "worker/measure/report.h"

#include <math.h>
#include <stdlib.h>

#include "proto/base.h"
#include "proto/json.h"
#include "worker/measure/spans.h"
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

static double achieved_of(const struct row *row)
{
    return row->counters ? row->counters[COUNTER_WARPS_ACTIVE_PERCENT] / 100 : NAN;
}

static void print_shape(FILE *out, const struct row *row)
{
    const struct launch_shape *shape = row->shape;
    if (!shape) {
        fputs(",\"grid\":null,\"block\":null,\"registers\":null,\"shared_bytes\":null,"
              "\"local_bytes\":null,\"cooperative\":null,\"occupancy\":{\"theoretical\":null,"
              "\"limiter\":null,\"blocks_per_sm\":null,\"achieved\":null}",
              out);
        return;
    }
    const struct compiled_facts *compiled = row->call->compiled;
    fprintf(out,
            ",\"grid\":[%d,%d,%d],\"block\":[%d,%d,%d],\"registers\":%d,\"shared_bytes\":%d,"
            "\"local_bytes\":%d,\"cooperative\":%s",
            shape->grid[0], shape->grid[1], shape->grid[2], shape->block[0], shape->block[1],
            shape->block[2], shape->registers, shape->shared_bytes,
            compiled ? compiled->local_bytes : shape->local_bytes,
            shape->cooperative ? "true" : "false");
    json_print_measured(out, ",\"occupancy\":{\"theoretical\":", shape->occupancy);
    json_print_lossy_string(out, ",\"limiter\":", shape->limiter);
    json_print_measured_count(
        out, ",\"blocks_per_sm\":", shape->limiter ? (double)shape->blocks_per_sm : NAN);
    json_print_measured(out, ",\"achieved\":", achieved_of(row));
    fputc('}', out);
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
    return advice_for_kernel(&(struct kernel_figures){
        .arch = arch,
        .demand = {shape->block[0] * shape->block[1] * shape->block[2], shape->registers,
                   shape->shared_bytes},
        .compiled = row->call->compiled,
        .blocks = (double)shape->grid[0] * shape->grid[1] * shape->grid[2],
        .multiprocessors = gpu->multiprocessors,
        .bandwidth_fraction = bandwidth_fraction,
        .flops_fraction = row->cost.flops / row->seconds / gpu->peak_float32_per_s,
        .counters = row->counters});
}

struct reporter {
    FILE *out;
    const struct meter *meter;
    int member;
    struct stage_times times;
    struct table table;
    struct tally tally;
};

static void print_row(const struct reporter *reporter, const struct row *row, bool is_longest)
{
    FILE *out = reporter->out;
    const struct instruments *instruments = reporter->meter->instruments;
    const struct gpu_info *gpu = &instruments->device->gpu;
    const struct plan_step *step = row->call->step;
    double rate = row->cost.bytes / row->seconds;
    double fraction = gpu->peak_bytes_per_s > 0 ? rate / gpu->peak_bytes_per_s : NAN;
    json_print_lossy_string(out, "{\"name\":", row->name);
    json_print_lossy_string(out, ",\"op\":", step->op->name);
    json_print_lossy_string(out, ",\"step\":", *step->name ? step->name : NULL);
    json_print_measured_count(out, ",\"rank\":", reporter->member);
    json_print_measured_count(out, ",\"launches\":", row->launches);
    json_print_measured(out, ",\"seconds\":", row->seconds);
    print_shape(out, row);
    json_print_measured_count(out, ",\"bytes\":", row->cost.bytes);
    json_print_lossy_string(
        out, ",\"bytes_from\":", isnan(row->cost.bytes) ? NULL : row->call->bytes_from);
    json_print_measured_count(out, ",\"flops\":", row->cost.flops);
    json_print_measured(out, ",\"bytes_per_s\":", rate);
    json_print_measured(out, ",\"bandwidth_fraction\":", fraction);
    json_print_lossy_string(out, ",\"bound\":", bound_of(row, fraction, gpu));
    json_print(out, ",\"counters\":", counters_to_json(row->counters));
    json_t *advice = advice_for_row(row, fraction, gpu);
    if (is_longest && instruments->tracer)
        advice_add_transfers(advice, reporter->tally.transfer_bytes[TRANSFER_IN],
                             reporter->tally.transfer_seconds[TRANSFER_IN],
                             1e-9 * (double)reporter->times.busy_ns[STAGE_KERNEL]);
    json_print(out, ",\"advice\":", advice);
    fputc('}', out);
}

/* What is said of the whole job goes with the longest kernel that the job asked for. */
static double weight_of(const struct row *row)
{
    return row->call->stage == STAGE_KERNEL && !row->call->step->implied ? row->seconds : 0;
}

static void print_kernels(const struct reporter *reporter)
{
    const struct table *table = &reporter->table;
    size_t longest = 0;
    for (size_t i = 0; i < table->count; i++)
        if (weight_of(&table->rows[i]) > weight_of(&table->rows[longest]))
            longest = i;
    fputs(",\"kernels\":[", reporter->out);
    for (size_t i = 0; i < table->count; i++) {
        fputs(i ? "," : "", reporter->out);
        print_row(reporter, &table->rows[i], i == longest);
    }
    fputc(']', reporter->out);
}

static double device_seconds(const struct meter *meter, uint64_t ns)
{
    return meter_sees_device(meter) ? 1e-9 * (double)ns : NAN;
}

static void print_gpu(FILE *out, const struct device *device)
{
    if (device->backend == BACKEND_CPU) {
        fputs(",\"gpu\":null", out);
        return;
    }
    json_print_lossy_string(out, ",\"gpu\":{\"name\":", device->gpu.name);
    json_print_measured_count(out, ",\"peak_bytes_per_s\":", device->gpu.peak_bytes_per_s);
    json_print_measured_count(out, ",\"peak_float32_per_s\":", device->gpu.peak_float32_per_s);
    json_print_measured_count(out, ",\"peak_float64_per_s\":", device->gpu.peak_float64_per_s);
    fputc('}', out);
}

static void print_metrics(const struct reporter *reporter, const char *transport)
{
    FILE *out = reporter->out;
    const struct meter *meter = reporter->meter;
    const struct tally *tally = &reporter->tally;
    const uint64_t *busy_ns = reporter->times.busy_ns;
    json_print_measured(out, "{\"overlap\":", tally_overlap(tally->summed_s, tally->hidden_s));
    json_print_lossy_string(out, ",\"transport\":", transport);
    print_gpu(out, meter->instruments->device);
    json_print_lossy_string(out, ",\"unmeasured\":",
                            meter_sees_device(meter) ? NULL : meter->instruments->refusal.message);
    json_print_lossy_string(out, ",\"unprofiled\":",
                            meter->unprofiled.status == WQ_OK ? NULL : meter->unprofiled.message);
    json_print_measured(out, ",\"stages\":{\"read_s\":", 1e-9 * (double)busy_ns[STAGE_READ]);
    json_print_measured(out, ",\"copy_in_s\":", device_seconds(meter, busy_ns[STAGE_COPY_IN]));
    json_print_measured(out, ",\"kernels_s\":", device_seconds(meter, busy_ns[STAGE_KERNEL]));
    json_print_measured(out, ",\"copy_out_s\":", device_seconds(meter, busy_ns[STAGE_COPY_OUT]));
    json_print_measured(out, ",\"write_s\":", 1e-9 * (double)busy_ns[STAGE_WRITE]);
    for (int t = 0; t < TRANSFER_COUNT; t++) {
        fprintf(out, "},%s\"%s\":", t ? "" : "\"transfers\":{", transfer_names[t]);
        json_print_measured_count(out, "{\"bytes\":", tally->transfer_bytes[t]);
        json_print_measured(out, ",\"seconds\":", tally->transfer_seconds[t]);
    }
    json_print_measured_count(out, "}},\"cache\":{\"hits\":", tally->cache_hits);
    json_print_measured_count(out, ",\"misses\":", tally->cache_misses);
    fputc('}', out);
    print_kernels(reporter);
    fputc('}', out);
}

static struct tally tally_of(const struct reporter *reporter)
{
    static const enum stage stages[TRANSFER_COUNT] = {STAGE_COPY_IN, STAGE_COPY_OUT, STAGE_PEER};
    const struct meter *meter = reporter->meter;
    struct tally tally = {.summed_s = device_seconds(meter, reporter->times.summed_ns),
                          .hidden_s = device_seconds(meter, reporter->times.hidden_ns),
                          .cache_hits = (double)meter->cache_hits,
                          .cache_misses = (double)meter->cache_misses,
                          .kernel_count = reporter->table.count};
    for (int t = 0; t < TRANSFER_COUNT; t++) {
        bool exists = meter->instruments->device->backend != BACKEND_CPU || t == TRANSFER_PEER;
        tally.transfer_bytes[t] = exists ? (double)meter->bytes[stages[t]] : NAN;
        tally.transfer_seconds[t] =
            exists ? device_seconds(meter, reporter->times.busy_ns[stages[t]]) : NAN;
    }
    return tally;
}

static void write_kernel_tally(FILE *out, const struct row *row)
{
    struct kernel_tally tally = {.launches = row->launches,
                                 .seconds = row->seconds,
                                 .bytes = row->cost.bytes,
                                 .flops = row->cost.flops,
                                 .theoretical = row->shape ? row->shape->occupancy : NAN,
                                 .achieved = achieved_of(row)};
    text_copy(tally.op, sizeof tally.op, row->call->step->op->name);
    text_copy(tally.name, sizeof tally.name, row->call->compiled ? "user" : row->name);
    fwrite(&tally, sizeof tally, 1, out);
}

void report_write(FILE *out, struct meter *meter, int member, const char *transport)
{
    struct reporter reporter = {.out = out,
                                .meter = meter,
                                .member = member,
                                .times = timeline_measure(&meter->timeline),
                                .table = table_of(meter)};
    reporter.tally = tally_of(&reporter);
    fwrite(&reporter.tally, sizeof reporter.tally, 1, out);
    for (size_t i = 0; i < reporter.table.count; i++)
        write_kernel_tally(out, &reporter.table.rows[i]);
    print_metrics(&reporter, transport);
    fputc(0, out);
    spans_print(out, &meter->timeline);
    fputc(0, out);
    free(reporter.table.rows);
}
