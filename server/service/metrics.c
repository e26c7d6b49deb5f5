#include "server/service/metrics.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/json.h"

enum type { COUNTER, GAUGE, HISTOGRAM };

#define FAMILY_LIST(X)                                                                             \
    X(JOBS, "jobs", GAUGE, "Jobs on record, by state.")                                            \
    X(FINISHED, "jobs_finished_total", COUNTER, "Jobs that have ended.")                           \
    X(QUEUE_TIME, "job_queue_seconds", HISTOGRAM,                                                  \
      "From submission to the start of the last attempt.")                                         \
    X(RUN_TIME, "job_run_seconds", HISTOGRAM,                                                      \
      "From the start of the last attempt to the job's end.")                                      \
    X(OLDEST, "oldest_queued_seconds", GAUGE, "The age of the oldest queued job.")                 \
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

/* A histogram's series is a list: a count for each bound, then the count of all, then their sum. */
enum { BOUNDS = COUNT_OF(bucket_bounds_s), COUNT_SLOT = BOUNDS, SUM_SLOT, SLOTS };

/* Names and values in turn. */
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define SOURCE_LABELS(source) "host", (source).host, "gpu", (source).gpu

static char *format_labels(const char *const *labels)
{
    struct text text;
    FILE *out = text_open(&text);
    for (size_t i = 0; labels && labels[i]; i += 2) {
        fprintf(out, "%s%s=\"", i ? "," : "", labels[i]);
        for (const char *at = labels[i + 1]; *at; at++) {
            if (*at == '"' || *at == '\\' || *at == '\n')
                fputc('\\', out);
            fputc(*at == '\n' ? 'n' : *at, out);
        }
        fputc('"', out);
    }
    return text_take(&text);
}

/* The member `key`, which is added as `initial()` if it is absent. */
static json_t *member_or(json_t *object, const char *key, json_t *(*initial)(void))
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, initial());
    return json_object_get(object, key);
}

static json_t *zero(void)
{
    return json_real(0);
}

static json_t *empty_histogram(void)
{
    json_t *slots = json_array();
    for (int i = 0; i < SLOTS; i++)
        json_array_append_new(slots, zero());
    return slots;
}

static void increase(json_t *value, double by)
{
    json_real_set(value, json_real_value(value) + by);
}

/* Adds to a counter, sets a gauge, or observes into a histogram. */
static void note(struct metrics *metrics, enum family family, const char *const *labels,
                 double value)
{
    if (!metrics->families)
        metrics->families = json_object();
    enum type type = families[family].type;
    char *key = format_labels(labels);
    json_t *series = member_or(member_or(metrics->families, families[family].name, json_object),
                               key, type == HISTOGRAM ? empty_histogram : zero);
    free(key);
    if (type != HISTOGRAM) {
        json_real_set(series, type == COUNTER ? json_real_value(series) + value : value);
        return;
    }
    for (size_t i = 0; i <= BOUNDS; i++)
        increase(json_array_get(series, i), i == COUNT_SLOT || value <= bucket_bounds_s[i]);
    increase(json_array_get(series, SUM_SLOT), value);
}

/* A figure that was not measured makes no series. */
static void note_figure(struct metrics *metrics, enum family family, const char *const *labels,
                        const json_t *object, const char *key)
{
    if (json_member(object, key))
        note(metrics, family, labels, json_number_at(object, key));
}

void metrics_count_job(struct metrics *metrics, const struct job_record *ended, enum status code)
{
    const char *op = ended->op ? ended->op : "steps";
    note(metrics, FINISHED,
         LABELS("state", job_state_names[ended->state], "op", op, "code", status_code(code)), 1);
    if (!ended->started_us)
        return;
    note(metrics, QUEUE_TIME, LABELS("op", op),
         1e-6 * (double)(ended->started_us - ended->submitted_us));
    note(metrics, RUN_TIME, LABELS("op", op),
         1e-6 * (double)(ended->finished_us - ended->started_us));
}

static void count_kernel(struct metrics *metrics, struct metric_source source, const json_t *kernel)
{
    const char *op = json_text_at(kernel, "op");
    const char *name = strcmp(op, "cuda") == 0 ? "user" : json_text_at(kernel, "name");
    const char *const *labels = LABELS(SOURCE_LABELS(source), "op", op, "kernel", name);
    note_figure(metrics, LAUNCHES, labels, kernel, "launches");
    note_figure(metrics, KERNEL_TIME, labels, kernel, "seconds");
    note_figure(metrics, KERNEL_BYTES, labels, kernel, "bytes");
    note_figure(metrics, KERNEL_FLOPS, labels, kernel, "flops");
    note_figure(metrics, BANDWIDTH, labels, kernel, "bytes_per_s");
    static const char *const kinds[] = {"theoretical", "achieved"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        note_figure(metrics, OCCUPANCY,
                    LABELS(SOURCE_LABELS(source), "op", op, "kernel", name, "kind", kinds[i]),
                    json_member(kernel, "occupancy"), kinds[i]);
}

void metrics_count_report(struct metrics *metrics, struct metric_source source,
                          const json_t *report)
{
    const json_t *kernels = json_member(report, "kernels");
    for (size_t i = 0; i < json_array_size(kernels); i++)
        count_kernel(metrics, source, json_array_get(kernels, i));
    const char *direction = NULL;
    json_t *transfer = NULL;
    json_object_foreach (json_member(json_member(report, "sums"), "transfers"), direction,
                         transfer) {
        const char *const *labels = LABELS(SOURCE_LABELS(source), "direction", direction);
        note_figure(metrics, TRANSFER_BYTES, labels, transfer, "bytes");
        note_figure(metrics, TRANSFER_TIME, labels, transfer, "seconds");
    }
}

void metrics_count_busy(struct metrics *metrics, struct metric_source source, double seconds)
{
    note(metrics, BUSY_TIME, LABELS(SOURCE_LABELS(source)), seconds);
}

void metrics_count_restart(struct metrics *metrics, struct metric_source source)
{
    note(metrics, RESTARTS, LABELS(SOURCE_LABELS(source)), 1);
}

static void set_gauges(struct metrics *metrics, const struct metric_gauges *gauges)
{
    for (int state = 0; state < JOB_STATE_COUNT; state++)
        note(metrics, JOBS, LABELS("state", job_state_names[state]), (double)gauges->jobs[state]);
    note(metrics, OLDEST, NULL, gauges->oldest_queued_s);

    double workers[BACKEND_COUNT][SEAT_STATE_COUNT] = {0};
    for (size_t i = 0; i < gauges->cluster->count; i++)
        workers[gauges->cluster->seats[i]->backend][seat_state(gauges->cluster->seats[i])]++;
    for (int backend = BACKEND_CUDA; backend < BACKEND_COUNT; backend++)
        for (int state = 0; state < SEAT_STATE_COUNT; state++)
            note(metrics, WORKERS,
                 LABELS("state", seat_state_names[state], "backend", backend_names[backend]),
                 workers[backend][state]);
}

static void print_histogram(FILE *out, const char *name, const char *labels, const json_t *slots)
{
    for (size_t i = 0; i < BOUNDS; i++)
        fprintf(out, "%s_bucket{%s,le=\"%g\"} %.0f\n", name, labels, bucket_bounds_s[i],
                json_real_value(json_array_get(slots, i)));
    double count = json_real_value(json_array_get(slots, COUNT_SLOT));
    fprintf(out, "%s_bucket{%s,le=\"+Inf\"} %.0f\n", name, labels, count);
    fprintf(out, "%s_sum{%s} %.15g\n", name, labels,
            json_real_value(json_array_get(slots, SUM_SLOT)));
    fprintf(out, "%s_count{%s} %.0f\n", name, labels, count);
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
        const char *labels = NULL;
        json_t *series = NULL;
        json_object_foreach (json_member(metrics->families, name), labels, series) {
            if (families[f].type == HISTOGRAM)
                print_histogram(out, name, labels, series);
            else
                fprintf(out, *labels ? "%s{%s} %.15g\n" : "%s%s %.15g\n", name, labels,
                        json_real_value(series));
        }
    }
    return text_take(&text);
}
