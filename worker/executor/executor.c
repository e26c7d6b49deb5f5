#include "worker/executor/executor.h"

#include <assert.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "proto/base.h"
#include "proto/json.h"
#include "worker/comm/rank_link.h"
#include "worker/executor/placement.h"
#include "worker/executor/replay.h"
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
    struct card_lock card_lock;
    struct error why_not_cuda;
    bool is_guest;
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
    TRY(card_lock_open(&executor->card_lock, executor->device, options->share_gpu, err));
    meter_open(&executor->meter, executor->device,
               executor->is_guest ? TRACE_SERIAL : TRACE_CONCURRENT);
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

/* The rank's other executor gives its memory back only if that may be what is lacking. */
static enum status find_memory(struct executor *executor, struct task *task,
                               const struct message *message, struct error *err)
{
    struct arena *arena = &executor->arena;
    arena->bytes_held_beside = (uint64_t)json_integer_at(message->head, "bytes_held_beside");
    enum status status = task_place(task, arena, err);
    /* A kernel's code and local memory come from what is left, beside the arena. */
    bool short_of_room = status == WQ_OK
                             ? arena_crowds_device(arena->device, arena->bytes_held_beside)
                             : status == WQ_OUT_OF_MEMORY;
    if (!short_of_room || arena->bytes_held_beside == 0)
        return status;
    struct message room;
    TRY(rank_link_send(message_head("crowded", task->gang.attempt), NULL, 0, err));
    TRY(rank_link_await(task->gang.attempt, &room, err));
    message_release(&room);
    arena->bytes_held_beside = 0;
    return task_place(task, arena, err);
}

/* The rank answers for a task that times out, and can say only what it was told. */
static enum status lodge_log(const struct task *task, struct error *err)
{
    json_t *log = console_text(&task->console);
    if (json_string_length(log) == 0) {
        json_decref(log);
        return WQ_OK;
    }
    json_t *message = message_head("log", task->gang.attempt);
    json_object_set_new(message, "log", log);
    return rank_link_send(message, NULL, 0, err);
}

static enum status run_plain_pass(struct executor *executor, struct task *task,
                                  const struct message *message, struct error *err)
{
    TRY(task_unpack(task, message, err));
    if (task->spec.plan.user_code) {
        assert(executor->is_guest);
        TRY(console_open(&task->console, err));
        TRY(steps_compile(task, executor->device, err));
    }
    if (task->spec.plan.compile_only)
        return WQ_OK;
    TRY(lodge_log(task, err));
    TRY(find_memory(executor, task, message, err));
    TRY(task_open_files(task, json_text_at(message->head, "folder"), err));
    if (task->gang.members > 1)
        TRY(join_gang(executor, &task->gang, err));
    card_lock_share(&executor->card_lock, task->gang.members > 1);
    TRY(steps_run(task, &executor->pipeline, executor->comm, err));
    executor->gang_under_way = false;
    return WQ_OK;
}

/* The log is the plain pass's alone. */
static enum status run_task(struct executor *executor, struct task *task,
                            const struct message *message, json_t *done, struct error *err)
{
    enum status status = run_plain_pass(executor, task, message, err);
    json_object_set_new(done, "log", console_text(&task->console));
    if (status != WQ_KERNEL_FAULT)
        meter_collect(&executor->meter);
    if (status == WQ_OK && task->replay_count > 0)
        status = replay_task(task, &executor->meter, executor->device, &executor->card_lock, err);
    return status;
}

/* Whether this process must not take another task. */
static bool is_spent(struct executor *executor, const struct task *task, enum status outcome)
{
    struct device *device = executor->device;
    struct error err;
    return task->spoils_executor || executor->gang_under_way || outcome == WQ_KERNEL_FAULT ||
           (outcome != WQ_OK && device->ops->queue_wait(device, &err) != WQ_OK);
}

/* CUPTI spends 0.2 ms in the first launch after its records were collected. That is better spent
 * while the reply is on its way. Should this fail, the next task's first call will say why. */
static void ready_tracer(struct device *device)
{
    struct error ignored;
    if (device->ops->queue_nothing(device, &ignored) == WQ_OK)
        device->ops->queue_wait(device, &ignored);
}

static enum status serve_task(struct executor *executor, const struct message *message,
                              struct error *err)
{
    struct task task = {0};
    struct error failure;
    json_t *done = message_head("done", message_attempt(message));
    enum status outcome = run_task(executor, &task, message, done, &failure);
    bool spent = is_spent(executor, &task, outcome);
    json_object_update_new(done,
                           json_pack("{s:o, s:o*, s:b, s:I}", "info", task_info(&task), "error",
                                     outcome == WQ_OK ? NULL : error_to_json(&failure), "spent",
                                     spent, "held_bytes", (json_int_t)executor->arena.bytes));
    if (outcome == WQ_OK || outcome == WQ_CHECK_FAILED)
        json_object_set_new(done, "report",
                            report_build(&executor->meter, task.gang.member,
                                         task.gang.members > 1 ? executor->comm->transport : NULL));
    enum status status = rank_link_send(done, task.small_outputs,
                                        outcome == WQ_OK ? task.small_output_bytes : 0, err);
    task_release(&task);
    if (executor->meter.launch_count > 0 && !spent)
        ready_tracer(executor->device);
    card_lock_leave(&executor->card_lock);
    meter_clear(&executor->meter);
    return spent ? FAIL(err, WQ_WORKER_LOST, "the executor is spent") : status;
}

static enum status give_memory_back(struct executor *executor, struct error *err)
{
    arena_release(&executor->arena);
    return rank_link_send(message_head("released", NULL), NULL, 0, err);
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
    executor.is_guest = is_guest;
    prctl(PR_SET_NAME, is_guest ? "warpq-guest" : "warpq-executor");
    prctl(PR_SET_PDEATHSIG, SIGKILL);

    struct error err;
    enum status status = start(&executor, options, &err);
    bool quitting = false;
    while (status == WQ_OK && !quitting) {
        if ((options->share_gpu && arena_crowds_device(executor.device, executor.arena.bytes)) ||
            rank_link_stays_quiet(TRIM_AFTER_MS))
            arena_trim(&executor.arena);
        struct message message;
        status = rank_link_receive(&message, &err);
        quitting = message_is(&message, "quit");
        /* Anything else is a late word about a task that has ended. */
        if (message_is(&message, "task"))
            status = serve_task(&executor, &message, &err);
        else if (message_is(&message, "release"))
            status = give_memory_back(&executor, &err);
        message_release(&message);
    }
    return quitting ? EXIT_SUCCESS : EXIT_FAILURE;
}
