/* A back end: memory, copies, and one ordered queue of kernels and collectives. Copies run in
 * lanes, beside the queue and each other. Nothing orders a lane against the queue but waiting for a
 * mark. */
#ifndef WARPQ_KERNELS_DEVICE_H
#define WARPQ_KERNELS_DEVICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "proto/backend.h"
#include "proto/error.h"

#define DEVICE_MAX_LANES 80
#define GPU_MAX_PEERS 32
#define GPU_MAX_VISIBLE 64
#define GPU_UUID_SIZE 48

struct gpu_info {
    int ordinal;
    char name[256];
    char uuid[GPU_UUID_SIZE];
    int major, minor;
    int multiprocessors;
    uint64_t memory_bytes;
    double peak_bytes_per_s;
    double peak_float32_per_s, peak_float64_per_s; /* Without tensor cores. NaN if unknown. */
    uint64_t flush_bytes; /* Reading this much leaves nothing else in the cache. */
    char peers[GPU_MAX_PEERS][GPU_UUID_SIZE]; /* The cards whose memory it reaches directly. */
    bool peer_is_nvlink[GPU_MAX_PEERS];
    int peer_count;
};

struct device {
    const struct device_ops *ops;
    enum backend backend;
    struct gpu_info gpu; /* Zeros on the CPU. */
};

enum copy_direction { COPY_IN, COPY_OUT, COPY_WITHIN };

/* The lane calls may come from any thread, one thread a lane, and so may `queue_reached` and
 * `queue_check`. The others come from the opener's. */
struct device_ops {
    uint64_t (*free_bytes)(struct device *);
    enum status (*alloc)(struct device *, uint64_t bytes, void **memory, struct error *);
    void (*release)(struct device *, void *memory);

    /* Host memory that copies run fastest from. It lasts as long as the process. */
    enum status (*alloc_staging)(struct device *, uint64_t bytes, void **memory, struct error *);

    enum status (*lane_copy)(struct device *, int lane, enum copy_direction, void *to,
                             const void *from, uint64_t bytes, struct error *);
    enum status (*lane_wait)(struct device *, int lane, struct error *);

    enum status (*queue_zero)(struct device *, void *memory, uint64_t bytes, struct error *);
    enum status (*queue_copy)(struct device *, enum copy_direction, void *to, const void *from,
                              uint64_t bytes, struct error *);
    enum status (*queue_wait)(struct device *, struct error *);

    /* What is queued from now on waits for the exchange that runs beside the queue. */
    enum status (*queue_rejoin)(struct device *, struct error *);

    /* A mark is reached once all that was queued before it has run; 0 always is. Asking costs one
     * read of memory. A broken device reaches no more, and only the check tells that it is. */
    enum status (*queue_mark)(struct device *, uint64_t *mark, struct error *);
    bool (*queue_reached)(struct device *, uint64_t mark);
    enum status (*queue_check)(struct device *, struct error *);

    /* A GPU's alone. `memory` has its `flush_bytes`. */
    enum status (*queue_flush_cache)(struct device *, void *memory, struct error *);
};

/* A device lasts as long as its process: the cure for a broken one is a new process. */
struct device *cpu_device_open(int threads, int ranks_on_host);

/* The visible cards, by ordinal. */
struct gpu_list {
    int count;
    char uuids[GPU_MAX_VISIBLE][GPU_UUID_SIZE];
};

/* Each is WQ_UNAVAILABLE, with the reason, where there is no GPU to use. Only opening makes a
 * context. */
enum status cuda_device_count(int *count, struct error *err);
enum status cuda_device_list(struct gpu_list *list, struct error *err);
enum status cuda_device_open(int ordinal, int lanes, struct device **device, struct error *err);

#endif
