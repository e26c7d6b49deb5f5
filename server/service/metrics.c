#include "server/service/metrics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/ops.h"
#include "proto/base.h"
#include "proto/json.h"

#define SOURCE_LABELS(source) "host", (source).host, "gpu", (source).gpu

/* The `op` of a job of steps. */
#define STEPS "steps"

struct metric_device {
    struct series *own, *transfers[TRANSFER_COUNT]; /* Those that every task adds to. */
    size_t kernel_count;
    double busy_s, memory_bytes;

    int workers; /* These two are summed anew by each scrape. */
    double uncounted_busy_s;

    double left_s; /* When a scrape first found it without workers, or NaN. */
    bool has_expired;
    struct metric_device *next_expired;
};

/* What a job can fail with. */
static const enum status failure_codes[] = {WQ_BAD_INPUT,    WQ_COMPILE_ERROR,     WQ_BAD_LAUNCH,
                                            WQ_KERNEL_FAULT, WQ_CHECK_FAILED,      WQ_OUT_OF_MEMORY,
                                            WQ_TIMEOUT,      WQ_DEPENDENCY_FAILED, WQ_WORKER_LOST,
                                            WQ_INTERNAL,     WQ_DISK_FULL};

static struct series *device_series(struct metrics *metrics, struct metric_device *device,
                                    const char *const *labels)
{
    struct series *series = series_with(metrics, labels);
    series->device = device;
    return series;
}

struct metric_source metrics_source(struct metrics *metrics, const char *host, const char *gpu)
{
    struct metric_source source = {.host = host, .gpu = gpu};
    struct series *own = series_with(metrics, LABELS(SOURCE_LABELS(source)));
    if (!own->device)
        own->device = NEW(struct metric_device);
    struct metric_device *device = source.device = own->device;
    device->own = own;
    device->left_s = NAN;
    for (int t = 0; t < TRANSFER_COUNT; t++)
        device->transfers[t] = device_series(
            metrics, device, LABELS(SOURCE_LABELS(source), "direction", transfer_names[t]));
    return source;
}

static struct series *end_series(struct metrics *metrics, const char *op, enum job_state state,
                                 enum status code)
{
    return series_with(
        metrics, LABELS("state", job_state_names[state], "op", op, "code", status_code(code)));
}

void metrics_count_job(struct metrics *metrics, const struct job_record *ended, enum status code)
{
    const char *op = ended->op ? ended->op : STEPS;
    series_note(end_series(metrics, op, ended->state, code), FAMILY_FINISHED, 1);
    struct series *series = series_with(metrics, LABELS("op", op));
    /* The record counts only the losses that sent it back to the queue. */
    series_note(series, FAMILY_LOSSES, (double)ended->losses + (code == WQ_WORKER_LOST));
    if (!ended->started_us)
        return;
    series_note(series, FAMILY_QUEUE_TIME,
                1e-6 * (double)(ended->started_us - ended->submitted_us));
    series_note(series, FAMILY_RUN_TIME, 1e-6 * (double)(ended->finished_us - ended->started_us));
}

/* `name` becomes `other` if the device has no room for it. Users' kernels always have their own. */
static struct series *kernel_series(struct metrics *metrics, struct metric_source source,
                                    const char *op, char name[KERNEL_NAME_SIZE])
{
    const char *const *labels = LABELS(SOURCE_LABELS(source), "op", op, "kernel", name);
    struct series *known = series_find(metrics, labels);
    if (known)
        return known;
    if (source.device->kernel_count < METRICS_MAX_KERNELS)
        source.device->kernel_count++;
    else if (strcmp(name, "user") != 0)
        text_copy(name, KERNEL_NAME_SIZE, "other");
    return device_series(metrics, source.device, labels);
}

static void count_kernel(struct metrics *metrics, struct metric_source source,
                         const struct kernel_tally *kernel)
{
    char op[NAME_SIZE];
    char name[KERNEL_NAME_SIZE];
    text_copy(op, sizeof op, kernel->op);
    text_copy(name, sizeof name, kernel->name);
    struct series *series = kernel_series(metrics, source, op, name);
    series_note(series, FAMILY_LAUNCHES, kernel->launches);
    series_note(series, FAMILY_KERNEL_TIME, kernel->seconds);
    series_note(series, FAMILY_KERNEL_BYTES, kernel->bytes);
    series_note(series, FAMILY_KERNEL_FLOPS, kernel->flops);
    series_note(series, FAMILY_BANDWIDTH, kernel->bytes / kernel->seconds);
    static const char *const kinds[] = {"theoretical", "achieved"};
    const double occupancies[] = {kernel->theoretical, kernel->achieved};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const char *const *labels =
            LABELS(SOURCE_LABELS(source), "op", op, "kernel", name, "kind", kinds[i]);
        if (!isnan(occupancies[i]))
            series_note(device_series(metrics, source.device, labels), FAMILY_OCCUPANCY,
                        occupancies[i]);
    }
}

void metrics_count_figures(struct metrics *metrics, struct metric_source source,
                           struct figures figures)
{
    const struct tally *tally = figures.tally;
    const struct metric_device *device = source.device;
    if (!tally)
        return;
    for (size_t i = 0; i < tally->kernel_count; i++)
        count_kernel(metrics, source, &figures.kernels[i]);
    for (int t = 0; t < TRANSFER_COUNT; t++) {
        series_note(device->transfers[t], FAMILY_TRANSFER_BYTES, tally->transfer_bytes[t]);
        series_note(device->transfers[t], FAMILY_TRANSFER_TIME, tally->transfer_seconds[t]);
    }
    series_note(device->own, FAMILY_CACHE_HITS, tally->cache_hits);
    series_note(device->own, FAMILY_CACHE_MISSES, tally->cache_misses);
}

void metrics_count_busy(struct metric_source source, double seconds)
{
    source.device->busy_s += seconds;
}

void metrics_count_restart(struct metric_source source)
{
    series_note(source.device->own, FAMILY_RESTARTS, 1);
}

void metrics_change_memory(struct metric_source source, double by_bytes)
{
    source.device->memory_bytes += by_bytes;
}

static void open_op(struct metrics *metrics, const char *op)
{
    series_open(end_series(metrics, op, JOB_SUCCEEDED, WQ_OK), FAMILY_FINISHED);
    series_open(end_series(metrics, op, JOB_CANCELLED, WQ_CANCELLED), FAMILY_FINISHED);
    for (size_t i = 0; i < COUNT_OF(failure_codes); i++)
        series_open(end_series(metrics, op, JOB_FAILED, failure_codes[i]), FAMILY_FINISHED);
    struct series *series = series_with(metrics, LABELS("op", op));
    series_open(series, FAMILY_LOSSES);
    series_open(series, FAMILY_QUEUE_TIME);
    series_open(series, FAMILY_RUN_TIME);
}

/* Only the first call does anything. */
static void open_fixed_series(struct metrics *metrics)
{
    struct series *build = series_with(metrics, LABELS("version", WARPQ_VERSION));
    if (!isnan(build->values[FAMILY_BUILD]))
        return;
    series_note(build, FAMILY_BUILD, 1);
    for (const struct op *const *op = op_table; *op; op++)
        open_op(metrics, (*op)->name);
    open_op(metrics, STEPS);
}

static void note_daemon(struct metrics *metrics, const struct metric_gauges *gauges)
{
    for (int state = 0; state < JOB_STATE_COUNT; state++)
        series_note(series_with(metrics, LABELS("state", job_state_names[state])), FAMILY_JOBS,
                    (double)gauges->jobs[state]);
    struct series *plain = series_with(metrics, NULL);
    series_clear_gauges(plain);
    series_note(plain, FAMILY_OLDEST, gauges->oldest_queued_s);
    series_note(plain, FAMILY_STORAGE_USED, gauges->storage_used_bytes);
    series_note(plain, FAMILY_STORAGE_FREE, gauges->storage_free_bytes);
    series_note(plain, FAMILY_STORAGE_SIZE, gauges->storage_size_bytes);
    series_note(plain, FAMILY_START_TIME, gauges->started_s);
    series_note(plain, FAMILY_RESIDENT, gauges->resident_bytes);
    series_raise(plain, FAMILY_CPU_TIME, gauges->cpu_s);
}

static double positive_at(const json_t *object, const char *key)
{
    double value = json_number_at(object, key);
    return value > 0 ? value : NAN;
}

static void note_card(struct metrics *metrics, struct metric_source source, const json_t *gpu)
{
    struct series *own = source.device->own;
    const char *const *labels = LABELS(SOURCE_LABELS(source), "name", json_text_at(gpu, "name"),
                                       "arch", json_text_at(gpu, "arch"));
    series_note(device_series(metrics, source.device, labels), FAMILY_GPU_INFO, 1);
    series_note(own, FAMILY_MEMORY, source.device->memory_bytes);
    series_note(own, FAMILY_MEMORY_SIZE, positive_at(gpu, "memory_bytes"));
    series_note(own, FAMILY_PEAK_BANDWIDTH, positive_at(gpu, "peak_bytes_per_s"));
}

static void note_worker(struct metrics *metrics, const struct metric_worker *worker)
{
    struct metric_device *device = worker->source.device;
    device->workers++;
    device->uncounted_busy_s += worker->uncounted_busy_s;
    series_open(device->own, FAMILY_RESTARTS);
    series_open(device->own, FAMILY_CACHE_HITS);
    series_open(device->own, FAMILY_CACHE_MISSES);
    for (int t = worker->gpu ? 0 : TRANSFER_PEER; t < TRANSFER_COUNT; t++) {
        series_open(device->transfers[t], FAMILY_TRANSFER_BYTES);
        series_open(device->transfers[t], FAMILY_TRANSFER_TIME);
    }
    if (worker->gpu)
        note_card(metrics, worker->source, worker->gpu);
}

static void note_workers(struct metrics *metrics, const struct metric_gauges *gauges)
{
    double counts[BACKEND_COUNT][SEAT_STATE_COUNT] = {0};
    for (size_t i = 0; i < gauges->worker_count; i++) {
        note_worker(metrics, &gauges->workers[i]);
        counts[gauges->workers[i].backend][gauges->workers[i].state]++;
    }
    for (int backend = BACKEND_CUDA; backend < BACKEND_COUNT; backend++)
        for (int state = 0; state < SEAT_STATE_COUNT; state++)
            series_note(series_with(metrics, LABELS("state", seat_state_names[state], "backend",
                                                    backend_names[backend])),
                        FAMILY_WORKERS, counts[backend][state]);
}

/* Ends a scrape's sums over the device's workers. */
static void settle_device(struct metric_device *device, double now_s)
{
    series_raise(device->own, FAMILY_BUSY_TIME, device->busy_s + device->uncounted_busy_s);
    series_note(device->own, FAMILY_GPU_WORKERS, device->workers);
    device->left_s = device->workers > 0 ? NAN : fmin(device->left_s, now_s);
    device->has_expired = now_s - device->left_s >= METRICS_LINGER_S;
    device->workers = 0;
    device->uncounted_busy_s = 0;
}

static bool has_expired(const struct series *series)
{
    return series->device && series->device->has_expired;
}

/* A device's own series comes before its others, since it was made first. */
static void settle_devices(struct metrics *metrics, double now_s)
{
    struct metric_device *expired = NULL;
    for (struct series *series = metrics->first; series; series = series->next) {
        struct metric_device *device = series->device;
        if (device && series == device->own) {
            settle_device(device, now_s);
            device->next_expired = expired;
            expired = device->has_expired ? device : expired;
        }
        if (device && !isnan(device->left_s))
            series_clear_gauges(series);
    }
    series_remove_all(metrics, has_expired);
    while (expired) {
        struct metric_device *next = expired->next_expired;
        free(expired);
        expired = next;
    }
}

char *metrics_render(struct metrics *metrics, const struct metric_gauges *gauges, double now_s)
{
    open_fixed_series(metrics);
    note_daemon(metrics, gauges);
    note_workers(metrics, gauges);
    settle_devices(metrics, now_s);
    return series_print_all(metrics);
}
