#include "worker/executor/closer.h"

#include <stdlib.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "proto/json.h"
#include "proto/linger.h"
#include "proto/process.h"
#include "worker/comm/rank_link.h"
#include "worker/executor/placement.h"
#include "worker/executor/traffic.h"
#include "worker/executor/unattended.h"
#include "worker/measure/report.h"

enum {
    /* A flush holds up launches, so while tasks wait for theirs, more are let end between two.
     * A guest's launches wait for the reports instead. */
    BUSY_FLUSH_PERIOD_NS = 500000,
    IDLE_FLUSH_PERIOD_NS = 80000,
    /* Records that have not come this long after a task's end, with the queue empty, never will. */
    RECORDS_PATIENCE_NS = 200000000
};

struct closer {
    struct runner *runner;
    struct task *tasks;
    uint64_t flushed_ns;
    int64_t now_us, earlier_ran_until_us;
    bool broken; /* The device is, with `fault`. */
    struct error fault;
    bool watches; /* Some task waits for what rings no bell. */
};

static bool send_commits(struct runner *runner, struct task *task)
{
    bool sent = false;
    for (size_t o = 0; o < task->spec.plan.output_count; o++) {
        if (task->sinks[o].bytes)
            continue;
        mover_send(&runner->mover, &task->sender,
                   &(struct parcel){.errand = ERRAND_COMMIT, .io = &task->sinks[o]});
        sent = true;
    }
    return sent;
}

/* Whether nothing is at work for the task any more, and its outputs are durable unless it failed.
 */
static bool has_come_to_rest(struct closer *closer, struct task *task)
{
    struct runner *runner = closer->runner;
    if (task->fate.stopped)
        mover_drop(&runner->mover, &task->sender);
    bool has_ended = runner->device->ops->queue_reached(runner->device, task->mark);
    /* That is not this job's fault, whatever its kernel made of them: the rank runs it again. */
    if (unattended_inputs_were_spoilt(runner->device, task))
        _exit(EXIT_FAILURE);
    if (!closer->broken && !has_ended) {
        /* Of those that have not ended, only the first is running. */
        if (!closer->watches)
            task->seen_running_us = closer->now_us;
        closer->watches = true;
        return false;
    }
    if (!closer->broken)
        unattended_conclude(task, true);
    if (task->sender.under_way > 0)
        return false;
    if (task->committed || task->fate.stopped)
        return true;
    task->committed = true;
    traffic_empty_tray(task);
    return !send_commits(runner, task) || task->sender.under_way == 0;
}

static bool has_figures(const struct task *task)
{
    return !task->fate.stopped || task->fate.error.status == WQ_CHECK_FAILED;
}

static bool lacks_records(const struct task *task)
{
    return has_figures(task) && !meter_is_complete(&task->meter);
}

static void fetch_records(struct closer *closer, uint64_t now_ns)
{
    struct runner *runner = closer->runner;
    bool wanted = false;
    for (const struct task *task = closer->tasks; task; task = task->next_closing)
        wanted |= task->resting_ns && lacks_records(task);
    bool would_hold_up = runner->line.waiting > 0 && !runner->is_guest;
    if (!wanted || (would_hold_up && now_ns - closer->flushed_ns < BUSY_FLUSH_PERIOD_NS))
        return;
    closer->flushed_ns = now_ns;
    instruments_flush(&runner->instruments);
}

static bool is_ready(struct closer *closer, struct task *task, uint64_t now_ns, bool queue_is_empty)
{
    struct device *device = closer->runner->device;
    struct error err;
    if (!task->resting_ns)
        return false;
    if (lacks_records(task) &&
        !(queue_is_empty && now_ns - task->resting_ns > RECORDS_PATIENCE_NS)) {
        closer->watches = true;
        return false;
    }
    bool is_cancelled = task->fate.stopped && task->fate.error.status == WQ_CANCELLED;
    if (task->fate.stopped && (task->tray.checks || !is_cancelled))
        task->spoils_executor |= device->ops->queue_check(device, &err) != WQ_OK;
    /* Earlier tasks are reported first, or they would have to run again. And in a guest an earlier
     * one may yet turn out to have spoilt this one. */
    bool overtakes = !task->spoils_executor && (!closer->runner->is_guest || is_cancelled);
    return overtakes || task == closer->tasks;
}

static json_t *head_of(const struct task *task)
{
    json_t *info = task_info(task);
    json_t *head = json_pack("{s:s, s:s, s:I, s:O*, s:O*, s:o*, s:o*}", "type", "done", "attempt",
                             task->gang.attempt, "began_us", (json_int_t)task->began_us, "info",
                             json_object_size(info) > 0 ? info : NULL, "log", task->log, "error",
                             task->fate.stopped ? error_to_json(&task->fate.error) : NULL, "spent",
                             task->spoils_executor ? json_true() : NULL);
    if (task->log && task->gang.members > 1)
        json_object_set_new(head, "compiler_log_bytes",
                            json_integer((json_int_t)task->compiler_log_bytes));
    json_decref(info);
    return head;
}

static void write_done(const struct runner *runner, struct task *task, FILE *frames)
{
    struct text blob;
    FILE *out = text_open(&blob);
    /* The head comes first: a cancel can stop the task at any time, and is then too late. */
    json_t *head = head_of(task);
    bool failed = json_member(head, "error");
    if (!failed || task->fate.error.status == WQ_CHECK_FAILED) {
        meter_collect(&task->meter);
        report_write(out, &task->meter, task->gang.member,
                     task->gang.members > 1 ? runner->comm->transport : NULL);
    }
    if (!failed && task->small_output_bytes > 0)
        fwrite(task->small_outputs, 1, task->small_output_bytes, out);
    char *bytes = text_take(&blob);
    size_t size = 0;
    char *frame = message_encode(head, bytes, blob.length, &size);
    fwrite(frame, 1, size, frames);
    free(frame);
    free(bytes);
}

static void report(struct runner *runner, struct task *ready)
{
    struct text frames;
    FILE *out = text_open(&frames);
    bool spent = false;
    for (struct task *task = ready; task; task = task->next_closing) {
        write_done(runner, task, out);
        spent |= task->spoils_executor;
    }
    char *bytes = text_take(&frames);
    struct error err;
    if (rank_link_send_frames(bytes, frames.length, &err) != WQ_OK || spent)
        _exit(EXIT_FAILURE);
    free(bytes);
    for (struct task *task = ready, *next = NULL; task; task = next) {
        next = task->next_closing;
        placement_leave(&runner->depot, task);
        if (task->shares_card)
            card_lock_leave(&runner->card_lock);
        line_remove(&runner->line, task);
        task_free(task);
    }
    bell_ring(&runner->line.launcher_bell);
}

/* A guest's tasks come here in order. One that joined the queue behind a user's kernel began only
 * when that ended. */
static void note_guest_times(struct closer *closer, struct task *task, int64_t rested_us)
{
    if (task->unattended.queued_behind && task->began_us < closer->earlier_ran_until_us)
        task->began_us = closer->earlier_ran_until_us;
    if (task->seen_running_us)
        closer->earlier_ran_until_us = task->seen_running_us;
    if (task->began_us)
        closer->runner->last_guest_task_us = rested_us - task->began_us;
}

/* False if no task ended. */
static bool close_tasks(struct closer *closer)
{
    uint64_t now_ns = clock_steady_ns();
    closer->now_us = clock_wall_us();
    closer->watches = false;
    for (struct task *task = closer->tasks; task; task = task->next_closing)
        if (!task->resting_ns && has_come_to_rest(closer, task))
            task->resting_ns = now_ns;
    bool queue_is_empty = !closer->watches;
    fetch_records(closer, now_ns);

    struct task *ready = NULL;
    struct task **end = &ready;
    for (struct task **link = &closer->tasks; *link;) {
        struct task *task = *link;
        if (!is_ready(closer, task, now_ns, queue_is_empty)) {
            link = &task->next_closing;
            continue;
        }
        if (closer->runner->is_guest)
            note_guest_times(closer, task,
                             closer->now_us - (int64_t)(now_ns - task->resting_ns) / 1000);
        *link = task->next_closing;
        task->next_closing = NULL;
        *end = task;
        end = &task->next_closing;
        if (task->spoils_executor)
            break;
    }
    if (ready)
        report(closer->runner, ready);
    return ready != NULL;
}

/* The first task that did not reach its mark gets the blame. If that is wrong, the rank knows. One
 * that had ended, but whose records are now lost, is better run again. */
static void give_up_device(struct closer *closer)
{
    struct device *device = closer->runner->device;
    closer->broken = true;
    instruments_flush(&closer->runner->instruments);
    for (struct task *task = closer->tasks; task; task = task->next_closing) {
        bool has_ended = device->ops->queue_reached(device, task->mark);
        if (has_ended && lacks_records(task))
            _exit(EXIT_FAILURE);
        unattended_conclude(task, has_ended);
        if (!has_ended) {
            task->spoils_executor = true;
            fate_stop(&task->fate, &closer->fault);
        }
    }
}

/* A flush is done by a thread of the tracer's own, and takes a third as long if that one's core has
 * not gone to sleep. So it is made to linger with the others. */
static void linger_with_tracer(struct runner *runner, const struct vigil *vigil)
{
    uint64_t flushed_ns = clock_steady_ns();
    while (vigil->bell->rings == vigil->rings && linger_on(vigil->spin_until_ns)) {
        if (clock_steady_ns() - flushed_ns < IDLE_FLUSH_PERIOD_NS)
            continue;
        instruments_flush(&runner->instruments);
        flushed_ns = clock_steady_ns();
    }
}

static void *serve(void *argument)
{
    struct closer closer = {.runner = argument};
    struct line *line = &closer.runner->line;
    struct vigil vigil = vigil_begin_asleep(&line->closer_bell);
    for (bool rung = true;;) {
        if (rung) {
            vigil = vigil_begin(&line->closer_bell);
            line_collect(line, &closer.tasks);
        }
        if (rung && closer.broken)
            give_up_device(&closer);
        unsigned rings = vigil.rings;
        bool closed = close_tasks(&closer);
        if (!closed && line_is_empty(line))
            linger_with_tracer(closer.runner, &vigil);
        if (!closed && !closer.watches)
            vigil_pause(&vigil);
        else if (!closed && vigil_watch(&vigil, closer.runner->device, &closer.fault) != WQ_OK)
            give_up_device(&closer);
        rung = closed || vigil.rings != rings;
    }
    return NULL;
}

enum status closer_start(struct runner *runner, struct error *err)
{
    return process_start_thread(serve, runner, err);
}
