/* What the daemon counts for Prometheus. No label ever holds a job's id or a user's text, and a
 * counter whose labels can be foreseen is shown from zero, since `rate` misses a first sample. */
#ifndef WARPQ_SERVER_SERVICE_METRICS_H
#define WARPQ_SERVER_SERVICE_METRICS_H

#include "proto/figures.h"
#include "server/core/cluster.h"
#include "server/core/record.h"
#include "server/service/series.h"

/* A library names a kernel for each tiling that it tries. Past this many on one device, new ones
 * count as `other`. */
#define METRICS_MAX_KERNELS 256

/* How long a device's counters outlast its workers, so that their last work is scraped. */
#define METRICS_LINGER_S 3600

/* The labels that say which device did the work. Ranks that share a card, and a host's CPU ranks,
 * have one device. */
struct metric_source {
    const char *host, *gpu;
    struct metric_device *device;
};

struct metric_worker {
    struct metric_source source;
    enum backend backend;
    enum seat_state state;
    const json_t *gpu;       /* As /v1/workers shows it, or NULL. */
    double uncounted_busy_s; /* With the task that it has now. */
};

/* What is read when scraped. What could not be is NaN. */
struct metric_gauges {
    int64_t jobs[JOB_STATE_COUNT];
    double oldest_queued_s;
    double storage_used_bytes, storage_free_bytes, storage_size_bytes;
    double started_s, cpu_s, resident_bytes; /* Of the daemon. */
    const struct metric_worker *workers;
    size_t worker_count;
};

/* For a worker that joins. The texts must outlive the source, which lasts while every scrape lists
 * that worker. */
struct metric_source metrics_source(struct metrics *metrics, const char *host, const char *gpu);

void metrics_count_job(struct metrics *metrics, const struct job_record *ended, enum status code);
void metrics_count_figures(struct metrics *metrics, struct metric_source source,
                           struct figures figures);
void metrics_count_busy(struct metric_source source, double seconds);
void metrics_count_restart(struct metric_source source);

/* A change, since several ranks may share a card. */
void metrics_change_memory(struct metric_source source, double by_bytes);

/* Prometheus's text format. The caller frees it. */
char *metrics_render(struct metrics *metrics, const struct metric_gauges *gauges, double now_s);

#endif
