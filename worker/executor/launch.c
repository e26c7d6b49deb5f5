#include "worker/executor/launch.h"

#include <assert.h>

#include "proto/json.h"
#include "worker/comm/rank_link.h"
#include "worker/executor/files.h"
#include "worker/executor/placement.h"
#include "worker/executor/replay.h"
#include "worker/executor/residents.h"
#include "worker/executor/steps.h"
#include "worker/executor/traffic.h"
#include "worker/executor/turn.h"
#include "worker/executor/unattended.h"

static enum status send_token(const struct comm *comm, const struct gang *gang, struct error *err)
{
    char token[COMM_TOKEN_BYTES];
    TRY(comm->make_token(token, err));
    return rank_link_send(message_head("token", gang->attempt), token, sizeof token, err);
}

/* Says that this member has its memory, and waits until all have. If they hold no communicator in
 * common, the daemon first asks one of them to found it. `*under_way` is set once collectives may
 * have begun. */
static enum status join_gang(const struct comm *comm, const struct gang *gang, bool *under_way,
                             struct error *err)
{
    if (!comm->gather)
        return FAIL(err, WQ_BAD_LAUNCH,
                    "the job asks for %d gpus, but the workers were built without NCCL",
                    gang->members);
    json_t *ready = message_head("ready", gang->attempt);
    json_object_set_new(ready, "communicator", json_string(comm->kept(gang)));
    TRY(rank_link_send(ready, NULL, 0, err));

    enum status status = WQ_OK;
    while (status == WQ_OK && !*under_way) {
        struct message order;
        TRY(rank_link_await(gang->attempt, &order, err));
        *under_way = message_is(&order, "go");
        status =
            *under_way
                ? comm->join(gang, order.blob_bytes == COMM_TOKEN_BYTES ? order.blob : NULL, err)
                : send_token(comm, gang, err);
        message_release(&order);
    }
    return status;
}

/* The rank answers for a task that times out, and can say only what it was told. */
static enum status lodge_log(const struct task *task, json_t *log, struct error *err)
{
    json_t *message = message_head("log", task->gang.attempt);
    json_object_set(message, "log", log);
    return rank_link_send(message, NULL, 0, err);
}

static enum status compile(struct runner *runner, struct task *task, struct error *err)
{
    assert(runner->is_guest);
    TRY(console_open(&task->console, err));
    enum status status = steps_compile(task, runner->device, err);
    json_t *log = console_text(&task->console);
    task->compiler_log_bytes = json_string_length(log);
    if (status == WQ_OK && task->compiler_log_bytes > 0 && !task->spec.plan.compile_only)
        status = lodge_log(task, log, err);
    json_decref(log);
    return status;
}

static enum status prepare(struct runner *runner, struct task *task, bool *gang_under_way,
                           struct error *err)
{
    TRY(files_open_sources(task, err));
    TRY(placement_take(runner, task, err));
    enum status status = files_open_sinks(task, err);
    if (status == WQ_OK && task->gang.members > 1)
        status = join_gang(runner->comm, &task->gang, gang_under_way, err);
    files_unlink_spills(task);
    return status;
}

static enum status run_plain_pass(struct runner *runner, struct task *task, bool *gang_under_way,
                                  struct error *err)
{
    TRY(fate_check(&task->fate, err));
    if (task_replays(task) || task->gang.members > 1 || runner->mover.take_turns)
        TRY(turn_await_earlier(runner, task, 0, err));
    TRY(turn_await_preparing(runner, task, err));
    if (task->spec.plan.user_code)
        TRY(compile(runner, task, err));
    if (task->spec.plan.compile_only)
        return WQ_OK;
    TRY(prepare(runner, task, gang_under_way, err));
    card_lock_share(&runner->card_lock, task->gang.members > 1);
    task->shares_card = true;
    TRY(steps_run(runner, task, err));
    *gang_under_way = false;
    return WQ_OK;
}

/* Sees the task's copies and kernels to their end, and takes their records. */
static enum status come_to_rest(struct runner *runner, struct task *task, struct error *err)
{
    TRY(traffic_await(runner, task, &task->sender.under_way, err));
    TRY(runner->device->ops->queue_wait(runner->device, err));
    if (!meter_is_complete(&task->meter))
        instruments_flush(&runner->instruments);
    meter_collect(&task->meter);
    return WQ_OK;
}

/* The next task in a guest may fault or write anywhere, so the mover is done with this one first.
 * The log is the plain pass's alone. */
static enum status run(struct runner *runner, struct task *task, struct error *err)
{
    bool gang_under_way = false;
    enum status status = run_plain_pass(runner, task, &gang_under_way, err);
    task->spoils_executor |= gang_under_way && !task->left_gang_in_step;
    task->log = console_text(&task->console);
    bool has_figures = status == WQ_OK || status == WQ_CHECK_FAILED;
    if (has_figures && ((runner->is_guest && !task->unattended.step) || task->replay_count > 0))
        TRY(come_to_rest(runner, task, err));
    TRY(status);
    return task->replay_count > 0 ? replay_task(task, runner->device, &runner->card_lock, err)
                                  : WQ_OK;
}

/* Any call after an unattended kernel may be the one that hears of its fault. */
static void stop(struct task *task, const struct error *err)
{
    if (task->spoils_executor)
        unattended_conclude(task, false);
    fate_stop(&task->fate, err);
}

void launch_task(struct runner *runner, struct task *task)
{
    struct error err;
    runner->depot.bytes_held_beside =
        (uint64_t)json_integer_at(task->order.head, "bytes_held_beside");
    if (run(runner, task, &err) != WQ_OK) {
        task->spoils_executor |= err.status == WQ_KERNEL_FAULT;
        stop(task, &err);
    }
    if (turn_end(runner, task, &err) != WQ_OK) {
        task->spoils_executor = true;
        stop(task, &err);
    }
    task_close_programs(task);
    residents_announce(&runner->depot, &err);
}
