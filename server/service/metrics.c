#include "server/service/metrics.h"

#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/utf8.h"

enum type { COUNTER, GAUGE, HISTOGRAM };

#define FAMILY_LIST(X)                                                                             \
    X(JOBS, "jobs", GAUGE, "Jobs on record, by state.")                                            \
    X(FINISHED, "jobs_finished_total", COUNTER, "Jobs that have ended.")                           \
    X(QUEUE_TIME, "job_queue_seconds", HISTOGRAM,                                                  \
      "From submission to the start of the last attempt.")                                         \
    X(RUN_TIME, "job_run_seconds", HISTOGRAM,                                                      \
      "From the start of the last attempt to the job's end.")                                      \
    X(OLDEST, "oldest_queued_seconds", GAUGE, "The age of the oldest queued job.")                 \
    X(STORAGE_USED, "storage_used_bytes", GAUGE, "What all users have stored.")                    \
    X(STORAGE_FREE, "storage_free_bytes", GAUGE, "Free space on the state folder's disk.")         \
    X(LAUNCHES, "kernel_launches_total", COUNTER, "Kernel launches.")                              \
    X(KERNEL_TIME, "kernel_seconds_total", COUNTER, "Device time in kernels.")                     \
    X(KERNEL_BYTES, "kernel_bytes_total", COUNTER, "Bytes that kernels had to read and write.")    \
    X(KERNEL_FLOPS, "kernel_flops_total", COUNTER,                                                 \
      "Arithmetic operations that kernels had to do.")                                             \
    X(OCCUPANCY, "kernel_occupancy_ratio", GAUGE, "A kernel's occupancy in its latest job.")       \
    X(BANDWIDTH, "kernel_bandwidth_bytes_per_second", GAUGE,                                       \
      "A kernel's bandwidth in its latest job.")                                                   \
    X(TRANSFER_BYTES, "transfer_bytes_total", COUNTER,                                             \
      "Bytes copied in, copied out, and received from peers.")                                     \
    X(TRANSFER_TIME, "transfer_seconds_total", COUNTER, "Time in those transfers.")                \
    X(WORKERS, "workers", GAUGE, "Connected workers.")                                             \
    X(BUSY_TIME, "worker_busy_seconds_total", COUNTER, "Time in which a worker had a task.")       \
    X(MEMORY, "gpu_memory_used_bytes", GAUGE, "Device memory that workers hold for arrays.")       \
    X(CACHE_HITS, "cache_hits_total", COUNTER, "Inputs that were already on the device.")          \
    X(CACHE_MISSES, "cache_misses_total", COUNTER, "Inputs that had to be copied in.")             \
    X(RESTARTS, "executor_restarts_total", COUNTER, "Executors that died or were replaced.")

enum family {
#define X(id, name, type, help) id,
    FAMILY_LIST(X)
#undef X
};

static const struct {
    const char *name;
    enum type type;
    const char *help;
} families[] = {
#define X(id, name, type, help) {"warpq_" name, type, help},
    FAMILY_LIST(X)
#undef X
};

static const double bucket_bounds_s[] = {0.001, 0.005, 0.025, 0.1,  0.5, 2.5,
                                         10,    60,    300,   1800, 7200};

enum { BOUNDS = COUNT_OF(bucket_bounds_s), FAMILY_COUNT = COUNT_OF(families) };

/* All families' series that have the same labels, so that a job finds few. */
struct series {
    struct series *next; /* In the order that they were made. */
    char *labels;
    double values[FAMILY_COUNT];   /* NaN where there is no series. A histogram's is its sum. */
    double *buckets[FAMILY_COUNT]; /* A count for each bound, then the count of all. */
};

/* Names and values in turn. */
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define SOURCE_LABELS(source) "host", (source).host, "gpu", (source).gpu

enum { MAX_VALUE_BYTES = 255, MAX_LABELS_BYTES = 5 * (2 * MAX_VALUE_BYTES + 32) };

/* One byte that is not UTF-8 would make Prometheus refuse the whole page. */
static char *append_value(char *text, const char *value)
{
    size_t length = strlen(value);
    if (length > MAX_VALUE_BYTES)
        length = utf8_floor(value, MAX_VALUE_BYTES);
    bool is_utf8 = utf8_is_valid(value, length);
    for (const char *at = value; at < value + length; at++) {
        if (*at == '"' || *at == '\\' || *at == '\n')
            *text++ = '\\';
        *text++ = (char)(*at == '\n' ? 'n' : !is_utf8 && (*at & 0x80) ? '?' : *at);
    }
    return text;
}

static void format_labels(const char *const *labels, char text[MAX_LABELS_BYTES])
{
    for (size_t i = 0; labels && labels[i]; i += 2) {
        text = stpcpy(stpcpy(stpcpy(text, i ? "," : ""), labels[i]), "=\"");
        text = append_value(text, labels[i + 1]);
        *text++ = '"';
    }
    *text = '\0';
}

static int compare_series(const void *a, const void *b)
{
    return strcmp(((const struct series *)a)->labels, ((const struct series *)b)->labels);
}

static struct series *series_with(struct metrics *metrics, const char *const *labels)
{
    char text[MAX_LABELS_BYTES];
    format_labels(labels, text);
    struct series wanted;
    wanted.labels = text;
    struct series **found = tfind(&wanted, &metrics->tree, compare_series);
    if (found)
        return *found;
    struct series *series = NEW(struct series);
    series->labels = text_duplicate(text);
    for (size_t f = 0; f < FAMILY_COUNT; f++)
        series->values[f] = NAN;
    if (!tsearch(series, &metrics->tree, compare_series))
        abort();
    *(metrics->first ? &metrics->last->next : &metrics->first) = series;
    return metrics->last = series;
}

/* Adds to a counter, sets a gauge, or observes into a histogram. A figure that was not measured
 * makes no series. */
static void note(struct series *series, enum family family, double value)
{
    enum type type = families[family].type;
    double *total = &series->values[family];
    if (!isfinite(value))
        return;
    *total = value + (type == GAUGE || isnan(*total) ? 0 : *total);
    if (type != HISTOGRAM)
        return;
    if (!series->buckets[family])
        series->buckets[family] = alloc_zeroed(BOUNDS + 1, sizeof(double));
    for (size_t i = 0; i <= BOUNDS; i++)
        series->buckets[family][i] += i == BOUNDS || value <= bucket_bounds_s[i];
}

struct metric_source metrics_source(struct metrics *metrics, const char *host, const char *gpu)
{
    struct metric_source source = {.host = host, .gpu = gpu};
    source.own = series_with(metrics, LABELS(SOURCE_LABELS(source)));
    for (int t = 0; t < TRANSFER_COUNT; t++)
        source.transfers[t] =
            series_with(metrics, LABELS(SOURCE_LABELS(source), "direction", transfer_names[t]));
    return source;
}

void metrics_count_job(struct metrics *metrics, const struct job_record *ended, enum status code)
{
    const char *op = ended->op ? ended->op : "steps";
    note(series_with(metrics, LABELS("state", job_state_names[ended->state], "op", op, "code",
                                     status_code(code))),
         FINISHED, 1);
    if (!ended->started_us)
        return;
    struct series *series = series_with(metrics, LABELS("op", op));
    note(series, QUEUE_TIME, 1e-6 * (double)(ended->started_us - ended->submitted_us));
    note(series, RUN_TIME, 1e-6 * (double)(ended->finished_us - ended->started_us));
}

static void count_kernel(struct metrics *metrics, struct metric_source source,
                         const struct kernel_tally *kernel)
{
    char op[NAME_SIZE];
    char name[KERNEL_NAME_SIZE];
    text_copy(op, sizeof op, kernel->op);
    text_copy(name, sizeof name, kernel->name);
    struct series *series =
        series_with(metrics, LABELS(SOURCE_LABELS(source), "op", op, "kernel", name));
    note(series, LAUNCHES, kernel->launches);
    note(series, KERNEL_TIME, kernel->seconds);
    note(series, KERNEL_BYTES, kernel->bytes);
    note(series, KERNEL_FLOPS, kernel->flops);
    note(series, BANDWIDTH, kernel->bytes / kernel->seconds);
    static const char *const kinds[] = {"theoretical", "achieved"};
    const double occupancies[] = {kernel->theoretical, kernel->achieved};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (!isnan(occupancies[i]))
            note(series_with(metrics, LABELS(SOURCE_LABELS(source), "op", op, "kernel", name,
                                             "kind", kinds[i])),
                 OCCUPANCY, occupancies[i]);
}

void metrics_count_figures(struct metrics *metrics, struct metric_source source,
                           struct figures figures)
{
    const struct tally *tally = figures.tally;
    if (!tally)
        return;
    for (size_t i = 0; i < tally->kernel_count; i++)
        count_kernel(metrics, source, &figures.kernels[i]);
    for (int t = 0; t < TRANSFER_COUNT; t++) {
        note(source.transfers[t], TRANSFER_BYTES, tally->transfer_bytes[t]);
        note(source.transfers[t], TRANSFER_TIME, tally->transfer_seconds[t]);
    }
    note(source.own, CACHE_HITS, tally->cache_hits);
    note(source.own, CACHE_MISSES, tally->cache_misses);
}

void metrics_count_busy(struct metric_source source, double seconds)
{
    note(source.own, BUSY_TIME, seconds);
}

void metrics_count_restart(struct metric_source source)
{
    note(source.own, RESTARTS, 1);
}

void metrics_change_memory(struct metric_source source, double by_bytes)
{
    double so_far = source.own->values[MEMORY];
    note(source.own, MEMORY, by_bytes + (isnan(so_far) ? 0 : so_far));
}

static void set_gauges(struct metrics *metrics, const struct metric_gauges *gauges)
{
    for (int state = 0; state < JOB_STATE_COUNT; state++)
        note(series_with(metrics, LABELS("state", job_state_names[state])), JOBS,
             (double)gauges->jobs[state]);
    note(series_with(metrics, NULL), OLDEST, gauges->oldest_queued_s);
    note(series_with(metrics, NULL), STORAGE_USED, gauges->storage_used_bytes);
    note(series_with(metrics, NULL), STORAGE_FREE, gauges->storage_free_bytes);

    double workers[BACKEND_COUNT][SEAT_STATE_COUNT] = {0};
    for (size_t i = 0; i < gauges->cluster->count; i++)
        workers[gauges->cluster->seats[i]->backend][seat_state(gauges->cluster->seats[i])]++;
    for (int backend = BACKEND_CUDA; backend < BACKEND_COUNT; backend++)
        for (int state = 0; state < SEAT_STATE_COUNT; state++)
            note(series_with(metrics, LABELS("state", seat_state_names[state], "backend",
                                             backend_names[backend])),
                 WORKERS, workers[backend][state]);
}

static void print_series(FILE *out, const struct series *series, size_t family)
{
    const char *name = families[family].name;
    const char *labels = series->labels;
    const double *buckets = series->buckets[family];
    if (!buckets) {
        fprintf(out, *labels ? "%s{%s} %.15g\n" : "%s%s %.15g\n", name, labels,
                series->values[family]);
        return;
    }
    for (size_t i = 0; i < BOUNDS; i++)
        fprintf(out, "%s_bucket{%s,le=\"%g\"} %.0f\n", name, labels, bucket_bounds_s[i],
                buckets[i]);
    fprintf(out, "%s_bucket{%s,le=\"+Inf\"} %.0f\n", name, labels, buckets[BOUNDS]);
    fprintf(out, "%s_sum{%s} %.15g\n", name, labels, series->values[family]);
    fprintf(out, "%s_count{%s} %.0f\n", name, labels, buckets[BOUNDS]);
}

char *metrics_render(struct metrics *metrics, const struct metric_gauges *gauges)
{
    static const char *const type_names[] = {"counter", "gauge", "histogram"};
    set_gauges(metrics, gauges);
    struct text text;
    FILE *out = text_open(&text);
    for (size_t f = 0; f < COUNT_OF(families); f++) {
        const char *name = families[f].name;
        fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, families[f].help, name,
                type_names[families[f].type]);
        for (const struct series *series = metrics->first; series; series = series->next)
            if (!isnan(series->values[f]))
                print_series(out, series, f);
    }
    return text_take(&text);
}
