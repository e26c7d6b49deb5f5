#include "worker/executor/opening.h"

#include <string.h>

#include "proto/base.h"
#include "proto/json.h"
#include "worker/comm/rank_link.h"
#include "worker/executor/closer.h"
#include "worker/executor/console.h"
#include "worker/executor/intake.h"

struct opening {
    struct runner *runner;
    struct error why_not_cuda;
    uint64_t share_bytes; /* What it can count on, beside other ranks on its card. */
};

/* A rank's first executor says which cards it sees, and the pool settles who takes which. */
static enum status ask_for_gpu(const struct gpu_list *list, char uuid[GPU_UUID_SIZE],
                               struct error *err)
{
    json_t *uuids = json_array();
    for (int i = 0; i < list->count; i++)
        json_array_append_new(uuids, json_string(list->uuids[i]));
    TRY(rank_link_send(json_pack("{s:s, s:o}", "type", "sees", "gpus", uuids), NULL, 0, err));
    struct message answer;
    TRY(rank_link_receive(&answer, err));
    text_copy(uuid, GPU_UUID_SIZE, json_text_at(answer.head, "gpu"));
    message_release(&answer);
    return *uuid ? WQ_OK : FAIL(err, WQ_CANCELLED, "the rank stopped before it had a GPU");
}

static enum status open_gpu(const json_t *start, int lanes, struct device **device,
                            struct error *err)
{
    struct gpu_list list;
    char uuid[GPU_UUID_SIZE];
    TRY(cuda_device_list(&list, err));
    text_copy(uuid, sizeof uuid, json_text_at(start, "gpu"));
    if (!*uuid)
        TRY(ask_for_gpu(&list, uuid, err));
    for (int ordinal = 0; ordinal < list.count; ordinal++)
        if (strcmp(list.uuids[ordinal], uuid) == 0)
            return cuda_device_open(ordinal, lanes, device, err);
    return FAIL(err, WQ_UNAVAILABLE, "CUDA no longer finds %s", uuid);
}

static enum status open_device(struct opening *opening, const json_t *start, int readers,
                               struct error *err)
{
    enum backend backend = (enum backend)json_integer_at(start, "backend");
    if (backend != BACKEND_CPU) {
        opening->runner->comm = &nccl_comm;
        enum status status = open_gpu(start, mover_lanes(readers), &opening->runner->device, err);
        if (status != WQ_UNAVAILABLE || backend == BACKEND_CUDA)
            return status;
        opening->why_not_cuda = *err;
    }
    opening->runner->comm = &mpi_comm;
    opening->runner->device = cpu_device_open((int)json_integer_at(start, "cores"),
                                              (int)json_integer_at(start, "local_size"));
    return WQ_OK;
}

/* Unless told, the cache leaves half of a card to others. On the CPU it only repeats the page
 * cache. */
static void open_depot(struct opening *opening, const struct worker_options *options,
                       const json_t *start)
{
    struct device *device = opening->runner->device;
    struct depot *depot = &opening->runner->depot;
    bool on_gpu = device->backend == BACKEND_CUDA;
    *depot = (struct depot){.device = device,
                            .limit_bytes = options->device_memory_bytes,
                            .keeps_headroom = !opening->runner->is_guest};
    depot_open(depot);
    uint64_t sharers =
        on_gpu && options->share_gpu ? (uint64_t)json_integer_at(start, "local_size") : 1;
    opening->share_bytes = min_u64(depot_capacity(depot), depot->device_bytes / sharers);
    depot->cache_limit_bytes = min_u64(options->cache_memory_bytes, options->device_memory_bytes);
    if (depot->cache_limit_bytes == UINT64_MAX)
        depot->cache_limit_bytes = opening->share_bytes / (on_gpu ? 2 : 8);
}

static enum status open_runner(struct opening *opening, const struct worker_options *options,
                               const json_t *start, struct error *err)
{
    struct runner *runner = opening->runner;
    uint64_t by_cores = max_u64(2, min_u64(16, (uint64_t)json_integer_at(start, "cores")));
    int readers = (int)min_u64(
        options->reader_threads ? (uint64_t)options->reader_threads : by_cores, MOVER_MAX_READERS);
    TRY(open_device(opening, start, readers, err));
    TRY(card_lock_open(&runner->card_lock, runner->device, options->share_gpu, err));
    instruments_open(&runner->instruments, runner->device,
                     runner->is_guest ? TRACE_SERIAL : TRACE_CONCURRENT);
    TRY(line_open(&runner->line, runner->device, err));
    runner->chunk_bytes = options->chunk_bytes ? max_u64(options->chunk_bytes, KIB(4)) : 0;
    runner->mover =
        (struct mover){.device = runner->device,
                       .readers = readers,
                       .piece_bytes = runner->chunk_bytes ? runner->chunk_bytes : UINT64_MAX,
                       .take_turns = options->no_overlap,
                       .bells = {&runner->line.launcher_bell, &runner->line.closer_bell}};
    TRY(mover_open(&runner->mover, err));
    open_depot(opening, options, start);
    if (runner->is_guest)
        TRY(console_shut_out(err));
    TRY(closer_start(runner, err));
    return intake_start(runner, err);
}

static json_t *gpu_to_json(const struct gpu_info *gpu)
{
    json_t *peers = json_array();
    json_t *nvlink_peers = json_array();
    for (int i = 0; i < gpu->peer_count; i++) {
        json_array_append_new(peers, json_string(gpu->peers[i]));
        if (gpu->peer_is_nvlink[i])
            json_array_append_new(nvlink_peers, json_string(gpu->peers[i]));
    }
    return json_pack(
        "{s:s, s:s, s:o, s:i, s:I, s:I, s:o, s:o, s:o, s:o}", "name", gpu->name, "uuid", gpu->uuid,
        "arch", json_sprintf("sm_%d%d", gpu->major, gpu->minor), "multiprocessors",
        gpu->multiprocessors, "memory_bytes", (json_int_t)gpu->memory_bytes, "peak_bytes_per_s",
        (json_int_t)gpu->peak_bytes_per_s, "peak_float32_per_s",
        json_measured_count(gpu->peak_float32_per_s), "peak_float64_per_s",
        json_measured_count(gpu->peak_float64_per_s), "peers", peers, "nvlink_peers", nvlink_peers);
}

static json_t *describe(const struct opening *opening)
{
    const struct device *device = opening->runner->device;
    return json_pack(
        "{s:s, s:i, s:o, s:I, s:s, s:s}", "type", "started", "backend", (int)device->backend, "gpu",
        device->backend == BACKEND_CUDA ? gpu_to_json(&device->gpu) : json_null(), "memory_bytes",
        (json_int_t)opening->share_bytes, "why_not_cuda", opening->why_not_cuda.message,
        "unmeasured", opening->runner->instruments.refusal.message);
}

enum status opening_run(struct runner *runner, const struct worker_options *options,
                        struct error *err)
{
    struct opening opening = {.runner = runner};
    struct message order;
    TRY(rank_link_receive(&order, err));
    enum status status = open_runner(&opening, options, order.head, err);
    message_release(&order);
    if (status == WQ_OK)
        return rank_link_send(describe(&opening), NULL, 0, err);
    rank_link_send(json_pack("{s:s, s:o}", "type", "started", "error", error_to_json(err)), NULL, 0,
                   err);
    return status;
}
