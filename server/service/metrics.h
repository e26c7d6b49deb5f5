/* The series that Prometheus scrapes. No label ever holds a job's id or a user's text. */
#ifndef WARPQ_SERVER_SERVICE_METRICS_H
#define WARPQ_SERVER_SERVICE_METRICS_H

#include "proto/figures.h"
#include "server/core/cluster.h"
#include "server/core/record.h"

struct metrics {
    void *tree; /* For `tsearch`, by labels. */
    struct series *first, *last;
};

/* The labels that say which device did the work, and the series that every task adds to. */
struct metric_source {
    const char *host, *gpu;
    struct series *own, *transfers[TRANSFER_COUNT];
};

/* What is counted when scraped. */
struct metric_gauges {
    int64_t jobs[JOB_STATE_COUNT];
    double oldest_queued_s;
    double storage_used_bytes, storage_free_bytes;
    const struct cluster *cluster;
};

/* The texts must outlive the source. */
struct metric_source metrics_source(struct metrics *metrics, const char *host, const char *gpu);

void metrics_count_job(struct metrics *metrics, const struct job_record *ended, enum status code);
void metrics_count_figures(struct metrics *metrics, struct metric_source source,
                           struct figures figures);
void metrics_count_busy(struct metric_source source, double seconds);
void metrics_count_restart(struct metric_source source);

/* A change, since several ranks may share a card. */
void metrics_change_memory(struct metric_source source, double by_bytes);

/* Prometheus's text format. The caller frees it. */
char *metrics_render(struct metrics *metrics, const struct metric_gauges *gauges);

#endif
