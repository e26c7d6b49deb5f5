#include "worker/rank/rank.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/json.h"
#include "proto/log.h"
#include "proto/state.h"
#include "worker/comm/mpi_pool.h"
#include "worker/compile/compiler.h"
#include "worker/rank/cores.h"
#include "worker/rank/departure.h"
#include "worker/rank/foreman.h"
#include "worker/rank/gpu_choice.h"
#include "worker/rank/idle_watch.h"

enum {
    MAX_FAILED_STARTS = 5,
    RESTART_PAUSE_MS = 500, /* For each start that has failed in a row. */
};

struct rank {
    const struct worker_options *options;
    uv_loop_t *loop;
    struct pool pool;
    struct child child;
    struct uplink uplink;
    struct foreman foreman;
    struct idle_watch idle_watch;
    struct departure departure;
    char *state;
    int cores;
    enum backend backend; /* As asked for, until the first executor has chosen. */
    char gpu_uuid[GPU_UUID_SIZE];
    bool gpu_settled, seated; /* The pool has shared its cards out, and has agreed. */
    bool failed;
    int failed_starts;
    uv_timer_t timer;
};

static bool is_closing(const struct rank *rank)
{
    return rank->failed || rank->departure.stage == DEPARTURE_CLOSING;
}

static void give_up(struct rank *rank)
{
    rank->failed = true;
    child_kill(&rank->child);
    uv_stop(rank->loop);
}

static json_t *start_order(const struct rank *rank)
{
    return json_pack("{s:s, s:i, s:s, s:i, s:i}", "type", "start", "backend", (int)rank->backend,
                     "gpu", rank->gpu_uuid, "local_size", rank->pool.local_size, "cores",
                     rank->cores);
}

static void start_executor(uv_timer_t *timer)
{
    struct rank *rank = timer->data;
    struct error err;
    if (is_closing(rank))
        return;
    rank->failed_starts++;
    if (child_start(&rank->child, &err) != WQ_OK) {
        log_error("%s", err.message);
        give_up(rank);
        return;
    }
    child_send(&rank->child, start_order(rank), NULL, 0);
}

static void log_choice(const struct rank *rank, const json_t *started)
{
    const json_t *gpu = json_member(started, "gpu");
    const char *why = json_text_at(started, "why_not_cuda");
    if (rank->backend == BACKEND_CUDA)
        log_info("using the CUDA back end on %s (%s), with %d CPU cores", json_text_at(gpu, "name"),
                 json_text_at(gpu, "uuid"), rank->cores);
    else
        log_info("using the CPU back end, because %s", *why ? why : "--backend asks for it");
    if (*json_text_at(started, "unmeasured"))
        log_warning("%s; kernel and copy times will be null", json_text_at(started, "unmeasured"));
}

static json_t *identity_of(const struct rank *rank, const json_t *started)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    struct error obstacle;
    bool user_code = compiler_check_allowed(rank->options, &obstacle) == WQ_OK;
    if (!user_code)
        log_info("users' code is off: %s", obstacle.message);
    return json_pack("{s:o, s:s, s:i, s:s, s:i, s:s, s:O?, s:O, s:s?, s:s?}", "id",
                     json_sprintf("%s-%d", rank->pool.id, rank->pool.rank), "pool", rank->pool.id,
                     "rank", rank->pool.rank, "host", host, "pid", (int)getpid(), "backend",
                     backend_names[rank->backend], "gpu", json_member(started, "gpu"),
                     "memory_bytes", json_member(started, "memory_bytes"), "slurm_job",
                     getenv("SLURM_JOB_ID"), "user_code_off", user_code ? NULL : obstacle.message);
}

/* Once, with the UUIDs that the first executor sees, or NULL if it got no further. */
static void settle_gpu(struct rank *rank, const json_t *uuids)
{
    if (rank->gpu_settled)
        return;
    rank->gpu_settled = true;
    struct gpu_view mine = {.local_rank = rank->pool.local_rank,
                            .count = (int)min_u64(json_array_size(uuids), GPU_MAX_VISIBLE)};
    for (int i = 0; i < mine.count; i++)
        mine.gpus[i] = hash_text(json_string_value(json_array_get(uuids, (size_t)i)));
    struct gpu_view *views = pool_gather(&rank->pool, &mine, sizeof mine);
    int index = gpu_choose(views, rank->pool.size, rank->pool.rank);
    free(views);
    if (index >= 0)
        text_copy(rank->gpu_uuid, sizeof rank->gpu_uuid,
                  json_string_value(json_array_get(uuids, (size_t)index)));
}

/* `started` is what the first executor said, or NULL if it failed. */
static void take_seat(struct rank *rank, const json_t *started)
{
    json_t *gpu = json_member(started, "gpu");
    struct pool_seat seat = {.backend = (enum backend)json_integer_at(started, "backend")};
    text_copy(seat.gpu_uuid, sizeof seat.gpu_uuid, json_text_at(gpu, "uuid"));
    struct error err;
    settle_gpu(rank, NULL);
    rank->seated = true;
    if (pool_agree(&rank->pool, &seat, rank->options->share_gpu, &err) != WQ_OK) {
        log_error("%s", err.message);
        give_up(rank);
        return;
    }
    rank->backend = seat.backend;
    rank->foreman.guest.start_order = start_order(rank);
    log_choice(rank, started);
    rank->uplink.identity = identity_of(rank, started);
    uv_update_time(rank->loop);
    departure_heed_signals(&rank->departure);
    uplink_start(&rank->uplink);
    idle_watch_restart(&rank->idle_watch);
}

static void on_executor_message(struct child *child, const struct message *message)
{
    struct rank *rank = CONTAINER_OF(child, struct rank, child);
    const json_t *error = json_member(message->head, "error");
    if (message_is(message, "sees")) {
        settle_gpu(rank, json_member(message->head, "gpus"));
        child_send(child, start_order(rank), NULL, 0);
    } else if (!message_is(message, "started")) {
        foreman_from_child(&rank->foreman, child, message);
    } else if (error) {
        log_error("cannot use the %s back end: %s", rank->backend == BACKEND_CPU ? "CPU" : "CUDA",
                  json_text_at(error, "message"));
    } else if (!is_closing(rank)) {
        rank->failed_starts = 0;
        if (!rank->seated)
            take_seat(rank, message->head);
        foreman_executor_started(&rank->foreman);
    }
}

static void on_executor_end(struct child *child, const char *how)
{
    struct rank *rank = CONTAINER_OF(child, struct rank, child);
    foreman_executor_ended(&rank->foreman, how);
    if (is_closing(rank))
        return;
    if (!rank->seated) {
        take_seat(rank, NULL);
    } else if (rank->failed_starts >= MAX_FAILED_STARTS) {
        log_error("the executor failed to start %d times in a row, last with %s",
                  rank->failed_starts, how);
        give_up(rank);
    } else {
        log_info("the executor ended with %s; starting another", how);
        uv_timer_start(&rank->timer, start_executor,
                       (uint64_t)rank->failed_starts * RESTART_PAUSE_MS, 0);
    }
}

static void on_executor_stuck(struct child *child)
{
    log_error("the %s cannot be killed; its GPU or file system may be hung", child->role);
    give_up(child->loop->data);
}

static void on_link_up(struct uplink *uplink)
{
    struct rank *rank = CONTAINER_OF(uplink, struct rank, uplink);
    idle_watch_restart(&rank->idle_watch);
    foreman_link_up(&rank->foreman);
}

static void on_link_down(struct uplink *uplink)
{
    struct rank *rank = CONTAINER_OF(uplink, struct rank, uplink);
    foreman_drop_all(&rank->foreman);
    idle_watch_restart(&rank->idle_watch);
    departure_link_down(&rank->departure);
}

static void on_daemon_message(struct uplink *uplink, const struct message *message)
{
    struct rank *rank = CONTAINER_OF(uplink, struct rank, uplink);
    if (!is_closing(rank) && !idle_watch_hear(&rank->idle_watch, message))
        foreman_from_daemon(&rank->foreman, message);
}

static void on_pool_over(struct idle_watch *watch, const char *why)
{
    departure_begin(&CONTAINER_OF(watch, struct rank, idle_watch)->departure, why, true);
}

/* NCCL refuses two ranks on one card, unless it believes that they are on different hosts. */
static void let_nccl_share_gpu(const struct pool *pool)
{
    char *host_id = text_format("warpq-%s-%d", pool->id, pool->rank);
    setenv("NCCL_HOSTID", host_id, true);
    free(host_id);
    if (pool->local_size == pool->size) {
        setenv("NCCL_SOCKET_IFNAME", "lo", false);
        setenv("NCCL_IB_DISABLE", "1", false);
    }
}

int rank_main(const struct worker_options *options)
{
    static struct rank rank;
    rank = (struct rank){.options = options,
                         .loop = uv_default_loop(),
                         .backend = options->backend,
                         .state = state_folder(options->state)};
    rank.loop->data = &rank;
    pool_join(&rank.pool);
    log_set_speaker("warpq-worker %d", rank.pool.rank);
    rank.cores = cores_claim(&rank.pool);
    if (options->share_gpu)
        let_nccl_share_gpu(&rank.pool);

    rank.child = (struct child){.loop = rank.loop,
                                .options = options,
                                .role = "executor",
                                .on_message = on_executor_message,
                                .on_end = on_executor_end,
                                .on_stuck = on_executor_stuck};
    child_init(&rank.child);
    rank.uplink = (struct uplink){
        .loop = rank.loop,
        .options = options,
        .on_up = on_link_up,
        .on_message = on_daemon_message,
        .on_down = on_link_down,
        .access_path =
            options->access ? options->access : text_format("%s/" STATE_WORKER_FILE, rank.state)};
    foreman_init(&rank.foreman, &rank.child, &rank.uplink, rank.pool.size);
    departure_init(&rank.departure, &rank.foreman, &rank.pool);
    rank.idle_watch =
        (struct idle_watch){.options = options, .uplink = &rank.uplink, .on_over = on_pool_over};
    struct error err;
    if (idle_watch_open(&rank.idle_watch, &rank.pool, &err) != WQ_OK)
        log_warning("%s; without the daemon, they may end apart", err.message);
    uv_timer_init(rank.loop, &rank.timer);
    rank.timer.data = &rank;
    uv_timer_start(&rank.timer, start_executor, 0, 0);
    uv_run(rank.loop, UV_RUN_DEFAULT);
    return EXIT_FAILURE;
}
