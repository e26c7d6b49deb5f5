#include "worker/executor/executor.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "proto/base.h"
#include "proto/json.h"
#include "worker/comm/rank_link.h"
#include "worker/executor/steps.h"
#include "worker/measure/report.h"

/* Memory goes back only in a lull. Just after a large free the card has less bandwidth to give: the
 * next job's saxpy ran a sixth slower. Check with `tests/bench/run ncu`. */
enum { TRIM_AFTER_MS = 2000 };

struct executor {
    struct device *device;
    const struct comm *comm;
    struct meter meter;
    struct pipeline pipeline;
    struct arena arena;
    struct error why_not_cuda;
    bool gang_under_way; /* Its collectives may have begun, and have not all ended. */
};

static enum status open_device(struct executor *executor, const json_t *start, int readers,
                               struct error *err)
{
    enum backend backend = (enum backend)json_integer_at(start, "backend");
    if (backend != BACKEND_CPU) {
        executor->comm = &nccl_comm;
        enum status status = cuda_device_open((int)json_integer_at(start, "local_rank"),
                                              pipeline_lanes(readers), &executor->device, err);
        if (status != WQ_UNAVAILABLE || backend == BACKEND_CUDA)
            return status;
        executor->why_not_cuda = *err;
    }
    executor->comm = &mpi_comm;
    executor->device = cpu_device_open((int)json_integer_at(start, "cores"),
                                       (int)json_integer_at(start, "local_size"));
    return WQ_OK;
}

static enum status executor_open(struct executor *executor, const struct worker_options *options,
                                 const json_t *start, struct error *err)
{
    uint64_t by_cores = max_u64(2, min_u64(16, (uint64_t)json_integer_at(start, "cores")));
    int readers =
        (int)min_u64(options->reader_threads ? (uint64_t)options->reader_threads : by_cores,
                     PIPELINE_MAX_READERS);
    TRY(open_device(executor, start, readers, err));
    meter_open(&executor->meter, executor->device);
    executor->arena =
        (struct arena){.device = executor->device, .limit_bytes = options->device_memory_bytes};
    executor->pipeline = (struct pipeline){.device = executor->device,
                                           .meter = &executor->meter,
                                           .readers = readers,
                                           .chunk_bytes = max_u64(options->chunk_bytes, KIB(4)),
                                           .take_turns = options->no_overlap};
    return pipeline_open(&executor->pipeline, err);
}

static json_t *gpu_to_json(const struct gpu_info *gpu)
{
    json_t *peers = json_array();
    for (int i = 0; i < gpu->peer_count; i++)
        json_array_append_new(peers, json_string(gpu->peers[i]));
    return json_pack("{s:s, s:s, s:o, s:i, s:I, s:I, s:o}", "name", gpu->name, "uuid", gpu->uuid,
                     "arch", json_sprintf("sm_%d%d", gpu->major, gpu->minor), "multiprocessors",
                     gpu->multiprocessors, "memory_bytes", (json_int_t)gpu->memory_bytes,
                     "peak_bytes_per_s", (json_int_t)gpu->peak_bytes_per_s, "peers", peers);
}

static json_t *describe(const struct executor *executor)
{
    const struct device *device = executor->device;
    return json_pack(
        "{s:s, s:i, s:o, s:s, s:s}", "type", "started", "backend", (int)device->backend, "gpu",
        device->backend == BACKEND_CUDA ? gpu_to_json(&device->gpu) : json_null(), "why_not_cuda",
        executor->why_not_cuda.message, "unmeasured", executor->meter.refusal.message);
}

static enum status send_token(const struct comm *comm, const struct gang *gang, struct error *err)
{
    char token[COMM_TOKEN_BYTES];
    TRY(comm->make_token(token, err));
    return rank_link_send(message_head("token", gang->attempt), token, sizeof token, err);
}

/* Says that this member has its memory, and waits until all have. If they hold no communicator in
 * common, the daemon first asks one of them to found it. */
static enum status join_gang(struct executor *executor, const struct gang *gang, struct error *err)
{
    const struct comm *comm = executor->comm;
    if (!comm->gather)
        return FAIL(err, WQ_BAD_LAUNCH,
                    "the job asks for %d gpus, but the workers were built without NCCL",
                    gang->members);
    json_t *ready = message_head("ready", gang->attempt);
    json_object_set_new(ready, "communicator", json_string(comm->kept(gang)));
    TRY(rank_link_send(ready, NULL, 0, err));

    enum status status = WQ_OK;
    while (status == WQ_OK && !executor->gang_under_way) {
        struct message order;
        TRY(rank_link_await(gang->attempt, &order, err));
        executor->gang_under_way = message_is(&order, "go");
        status =
            executor->gang_under_way
                ? comm->join(gang, order.blob_bytes == COMM_TOKEN_BYTES ? order.blob : NULL, err)
                : send_token(comm, gang, err);
        message_release(&order);
    }
    return status;
}

static enum status run_task(struct executor *executor, struct task *task,
                            const struct message *message, struct error *err)
{
    TRY(task_prepare(task, message, &executor->arena, err));
    if (task->gang.members > 1)
        TRY(join_gang(executor, &task->gang, err));
    TRY(steps_run(task, &executor->pipeline, executor->comm, err));
    executor->gang_under_way = false;
    return WQ_OK;
}

/* What the ops have to say. None of them has anything. */
static json_t *info_of(const struct plan *plan)
{
    json_t *steps = json_object();
    for (size_t s = 0; s < plan->step_count; s++)
        if (*plan->steps[s].name)
            json_object_set_new(steps, plan->steps[s].name, json_object());
    if (json_object_size(steps) > 0)
        return json_pack("{s:o}", "steps", steps);
    return steps;
}

static enum status report_success(struct executor *executor, const struct task *task,
                                  struct error *err)
{
    const struct gang *gang = &task->gang;
    json_t *done = message_head("done", gang->attempt);
    json_object_set_new(done, "info", info_of(&task->spec.plan));
    json_object_set_new(done, "report",
                        report_build(&executor->meter, gang->member,
                                     gang->members > 1 ? executor->comm->transport : NULL));
    return rank_link_send(done, task->small_outputs, task->small_output_bytes, err);
}

/* An error here means that this process must not take another task. */
static enum status report_failure(struct executor *executor, const char *attempt,
                                  const struct error *failure, struct error *err)
{
    struct device *device = executor->device;
    bool spent = executor->gang_under_way || failure->status == WQ_KERNEL_FAULT ||
                 device->ops->queue_wait(device, err) != WQ_OK;
    json_t *done = message_failure(attempt, failure);
    json_object_set_new(done, "spent", json_boolean(spent));
    TRY(rank_link_send(done, NULL, 0, err));
    return spent ? FAIL(err, WQ_WORKER_LOST, "the executor is spent") : WQ_OK;
}

static enum status serve_task(struct executor *executor, const struct message *message,
                              struct error *err)
{
    struct task task = {0};
    struct error failure;
    enum status outcome = run_task(executor, &task, message, &failure);
    meter_collect(&executor->meter);
    enum status status = outcome == WQ_OK
                             ? report_success(executor, &task, err)
                             : report_failure(executor, message_attempt(message), &failure, err);
    meter_clear(&executor->meter);
    task_release(&task);
    return status;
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

int executor_main(const struct worker_options *options)
{
    static struct executor executor; /* Its threads outlive this call. */
    prctl(PR_SET_NAME, "warpq-executor");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    fcntl(EXECUTOR_FD, F_SETFD, FD_CLOEXEC);
    /* Slurm signals every process of a step. When to stop is for the rank to say. */
    signal(SIGTERM, SIG_IGN);
    signal(SIGINT, SIG_IGN);

    struct error err;
    enum status status = start(&executor, options, &err);
    bool quitting = false;
    while (status == WQ_OK && !quitting) {
        if ((options->share_gpu && arena_crowds_device(&executor.arena)) ||
            rank_link_stays_quiet(TRIM_AFTER_MS))
            arena_trim(&executor.arena);
        struct message message;
        status = rank_link_receive(&message, &err);
        quitting = message_is(&message, "quit");
        /* Anything else is a late word about a task that has ended. */
        if (message_is(&message, "task"))
            status = serve_task(&executor, &message, &err);
        message_release(&message);
    }
    return quitting ? EXIT_SUCCESS : EXIT_FAILURE;
}
