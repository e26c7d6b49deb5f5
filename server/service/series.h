/* Holds time series for Prometheus's text format. A series that has no value is not printed, and a
 * counter never falls. */
#ifndef WARPQ_SERVER_SERVICE_SERIES_H
#define WARPQ_SERVER_SERVICE_SERIES_H

#include <stdbool.h>

/* The name after `warpq_`, the type, and the help. docs/monitoring.md has a row for each. */
#define FAMILY_LIST(X)                                                                             \
    X(JOBS, "jobs", GAUGE, "Jobs on record, by state.")                                            \
    X(FINISHED, "jobs_finished_total", COUNTER, "Jobs that have ended.")                           \
    X(LOSSES, "job_losses_total", COUNTER, "Attempts that ended jobs had lost with a worker.")     \
    X(QUEUE_TIME, "job_queue_seconds", HISTOGRAM,                                                  \
      "From submission to the start of the last attempt, of ended jobs.")                          \
    X(RUN_TIME, "job_run_seconds", HISTOGRAM,                                                      \
      "From the start of the last attempt to the job's end.")                                      \
    X(OLDEST, "oldest_queued_seconds", GAUGE, "The age of the oldest queued job, or 0.")           \
    X(LAUNCHES, "kernel_launches_total", COUNTER, "Kernel launches.")                              \
    X(KERNEL_TIME, "kernel_seconds_total", COUNTER, "Device time in kernels.")                     \
    X(KERNEL_BYTES, "kernel_bytes_total", COUNTER, "Bytes that kernels had to read and write.")    \
    X(KERNEL_FLOPS, "kernel_flops_total", COUNTER,                                                 \
      "Arithmetic operations that kernels had to do.")                                             \
    X(OCCUPANCY, "kernel_occupancy_ratio", GAUGE,                                                  \
      "A kernel's occupancy in the latest job that measured it.")                                  \
    X(BANDWIDTH, "kernel_bandwidth_bytes_per_second", GAUGE,                                       \
      "A kernel's bandwidth in the latest job that measured it.")                                  \
    X(TRANSFER_BYTES, "transfer_bytes_total", COUNTER,                                             \
      "Bytes copied in (h2d), copied out (d2h), and received from other ranks (peer).")            \
    X(TRANSFER_TIME, "transfer_seconds_total", COUNTER, "Time in copies and collectives.")         \
    X(WORKERS, "workers", GAUGE, "Connected workers.")                                             \
    X(BUSY_TIME, "worker_busy_seconds_total", COUNTER,                                             \
      "Time in which a worker had a task, summed over the device's workers.")                      \
    X(RESTARTS, "executor_restarts_total", COUNTER,                                                \
      "Executors and guests that died or were replaced.")                                          \
    X(CACHE_HITS, "cache_hits_total", COUNTER, "Stored inputs that were already on the device.")   \
    X(CACHE_MISSES, "cache_misses_total", COUNTER, "Stored inputs that had to be copied in.")      \
    X(GPU_WORKERS, "gpu_workers", GAUGE, "Connected workers that use the device.")                 \
    X(GPU_INFO, "gpu_info", GAUGE, "Always 1; the labels give the card's model.")                  \
    X(MEMORY, "gpu_memory_used_bytes", GAUGE, "Device memory that workers hold for arrays.")       \
    X(MEMORY_SIZE, "gpu_memory_size_bytes", GAUGE, "All of the card's memory.")                    \
    X(PEAK_BANDWIDTH, "gpu_peak_bandwidth_bytes_per_second", GAUGE,                                \
      "The most that the card's memory can move, by its clock and bus.")                           \
    X(STORAGE_USED, "storage_used_bytes", GAUGE, "What all users have stored.")                    \
    X(STORAGE_FREE, "storage_free_bytes", GAUGE, "Free space on the state folder's disk.")         \
    X(STORAGE_SIZE, "storage_size_bytes", GAUGE, "The size of the state folder's disk.")           \
    X(BUILD, "build_info", GAUGE, "Always 1; the label gives the daemon's version.")               \
    X(START_TIME, "daemon_start_time_seconds", GAUGE, "When the daemon started, in Unix time.")    \
    X(CPU_TIME, "daemon_cpu_seconds_total", COUNTER, "The daemon's user and system time.")         \
    X(RESIDENT, "daemon_resident_memory_bytes", GAUGE, "The daemon's resident memory.")

enum family {
#define X(id, name, type, help) FAMILY_##id,
    FAMILY_LIST(X)
#undef X
        FAMILY_COUNT
};

/* All families' series that have the same labels, so that a job finds few. */
struct series {
    struct series *next; /* In the order that they were made. */
    char *labels;
    struct metric_device *device;  /* The caller's, to say whose series it is. */
    double values[FAMILY_COUNT];   /* NaN where there is none. A histogram's is its sum. */
    double *buckets[FAMILY_COUNT]; /* A count for each bound, then the count of all. */
};

/* It starts as zeros. */
struct metrics {
    void *tree; /* For `tsearch`, by labels. */
    struct series *first, *last;
};

/* Names and values in turn, for at most five labels. NULL stands for none. */
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The first gives NULL where the second makes a new one. */
struct series *series_find(const struct metrics *metrics, const char *const *labels);
struct series *series_with(struct metrics *metrics, const char *const *labels);

/* Shows a counter or a histogram at zero, unless it has a value. */
void series_open(struct series *series, enum family family);

/* Adds to a counter, sets a gauge, or observes into a histogram. This and the next ignore a figure
 * that was not measured, and take one below zero as zero. */
void series_note(struct series *series, enum family family, double value);

/* For a counter whose total is kept elsewhere. */
void series_raise(struct series *series, enum family family, double total);

void series_clear_gauges(struct series *series);
void series_remove_all(struct metrics *metrics, bool (*is_unwanted)(const struct series *));

/* The caller frees the text. */
char *series_print_all(const struct metrics *metrics);

#endif
