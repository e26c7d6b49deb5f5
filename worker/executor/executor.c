#include "worker/executor/executor.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/json.h"
#include "worker/comm/rank_link.h"
#include "worker/executor/closer.h"
#include "worker/executor/console.h"
#include "worker/executor/intake.h"
#include "worker/executor/launch.h"
#include "worker/executor/residents.h"

/* Memory goes back only in a lull. Just after a large free the card has less bandwidth to give: the
 * next job's saxpy ran a sixth slower. Check with `tests/bench/run ncu`. */
enum { TRIM_AFTER_MS = 2000 };

struct executor {
    struct runner runner;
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

static enum status open_device(struct executor *executor, const json_t *start, int readers,
                               struct error *err)
{
    enum backend backend = (enum backend)json_integer_at(start, "backend");
    if (backend != BACKEND_CPU) {
        executor->runner.comm = &nccl_comm;
        enum status status = open_gpu(start, mover_lanes(readers), &executor->runner.device, err);
        if (status != WQ_UNAVAILABLE || backend == BACKEND_CUDA)
            return status;
        executor->why_not_cuda = *err;
    }
    executor->runner.comm = &mpi_comm;
    executor->runner.device = cpu_device_open((int)json_integer_at(start, "cores"),
                                              (int)json_integer_at(start, "local_size"));
    return WQ_OK;
}

/* Unless told, the cache leaves half of a card to others. On the CPU it only repeats the page
 * cache.
 */
static void open_depot(struct executor *executor, const struct worker_options *options,
                       const json_t *start)
{
    struct device *device = executor->runner.device;
    struct depot *depot = &executor->runner.depot;
    bool on_gpu = device->backend == BACKEND_CUDA;
    *depot = (struct depot){.device = device,
                            .limit_bytes = options->device_memory_bytes,
                            .keeps_headroom = !executor->runner.is_guest};
    depot_open(depot);
    uint64_t sharers =
        on_gpu && options->share_gpu ? (uint64_t)json_integer_at(start, "local_size") : 1;
    executor->share_bytes = min_u64(depot_capacity(depot), depot->device_bytes / sharers);
    depot->cache_limit_bytes = min_u64(options->cache_memory_bytes, options->device_memory_bytes);
    if (depot->cache_limit_bytes == UINT64_MAX)
        depot->cache_limit_bytes = executor->share_bytes / (on_gpu ? 2 : 8);
}

static enum status executor_open(struct executor *executor, const struct worker_options *options,
                                 const json_t *start, struct error *err)
{
    struct runner *runner = &executor->runner;
    uint64_t by_cores = max_u64(2, min_u64(16, (uint64_t)json_integer_at(start, "cores")));
    int readers = (int)min_u64(
        options->reader_threads ? (uint64_t)options->reader_threads : by_cores, MOVER_MAX_READERS);
    TRY(open_device(executor, start, readers, err));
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
    open_depot(executor, options, start);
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

static json_t *describe(const struct executor *executor)
{
    const struct device *device = executor->runner.device;
    return json_pack(
        "{s:s, s:i, s:o, s:I, s:s, s:s}", "type", "started", "backend", (int)device->backend, "gpu",
        device->backend == BACKEND_CUDA ? gpu_to_json(&device->gpu) : json_null(), "memory_bytes",
        (json_int_t)executor->share_bytes, "why_not_cuda", executor->why_not_cuda.message,
        "unmeasured", executor->runner.instruments.refusal.message);
}

/* The rank asks only while the other executor has the tasks, so ours are all but closed. */
static enum status give_memory_back(struct runner *runner, unsigned chores, struct error *err)
{
    for (struct vigil vigil = vigil_begin(&runner->line.launcher_bell); runner->line.closing > 0;)
        vigil_pause(&vigil);
    if ((chores & CHORE_RELEASE) || depot_device_is_crowded(&runner->depot))
        depot_empty(&runner->depot);
    TRY(residents_announce(&runner->depot, err));
    return chores & CHORE_RELEASE ? rank_link_send(message_head("released", NULL), NULL, 0, err)
                                  : WQ_OK;
}

/* Until there may be something to do. */
static enum status idle(struct runner *runner, struct vigil *vigil, bool shares_gpu,
                        struct error *err)
{
    TRY(residents_announce(&runner->depot, err));
    bool crowds = shares_gpu && runner->line.closing == 0 && depot_has_much_spare(&runner->depot) &&
                  depot_device_is_crowded(&runner->depot);
    if (!crowds && vigil_pause_at_most(vigil, TRIM_AFTER_MS))
        return WQ_OK;
    if (runner->line.closing == 0)
        depot_trim(&runner->depot);
    TRY(residents_announce(&runner->depot, err));
    vigil_pause(vigil);
    return WQ_OK;
}

static enum status serve(struct runner *runner, bool shares_gpu, struct error *err)
{
    for (;;) {
        struct vigil vigil = vigil_begin(&runner->line.launcher_bell);
        unsigned chores = atomic_exchange(&runner->line.chores, 0);
        if (chores & CHORE_QUIT)
            return WQ_OK;
        if (chores & (CHORE_EASE | CHORE_RELEASE))
            TRY(give_memory_back(runner, chores, err));
        struct task *task = line_take(&runner->line);
        if (!task) {
            TRY(idle(runner, &vigil, shares_gpu, err));
            continue;
        }
        launch_task(runner, task);
        bool spent = task->spoils_executor;
        line_hand_over(&runner->line, task);
        if (spent)
            for (;;)
                pause(); /* The closer has the last word. */
    }
}

static enum status start(struct executor *executor, const struct worker_options *options,
                         struct error *err)
{
    struct message order;
    TRY(rank_link_receive(&order, err));
    enum status status = executor_open(executor, options, order.head, err);
    message_release(&order);
    if (status == WQ_OK)
        return rank_link_send(describe(executor), NULL, 0, err);
    rank_link_send(json_pack("{s:s, s:o}", "type", "started", "error", error_to_json(err)), NULL, 0,
                   err);
    return status;
}

int executor_main(const struct worker_options *options, bool is_guest)
{
    static struct executor executor; /* Its threads outlive this call. */
    executor.runner.is_guest = is_guest;
    prctl(PR_SET_NAME, is_guest ? "warpq-guest" : "warpq-executor");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGIO, SIG_IGN); /* It comes if somebody opens a file in the instant that we lease it. */

    struct error err;
    bool told_to_quit = start(&executor, options, &err) == WQ_OK &&
                        serve(&executor.runner, options->share_gpu, &err) == WQ_OK;
    return told_to_quit ? EXIT_SUCCESS : EXIT_FAILURE;
}
