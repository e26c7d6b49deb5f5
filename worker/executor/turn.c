#include "worker/executor/turn.h"

#include <math.h>

#include "proto/clock.h"
#include "proto/json.h"
#include "worker/comm/rank_link.h"
#include "worker/executor/unattended.h"

/* Work in the queue, below which the next task joins it. */
#define BACKLOG_S 2.5e-3

/* The tracer's records of earlier tasks would be held up until this one's kernels end, unless a
 * flush comes between. A task that is shorter than this is not worth one. */
#define WORTH_A_FLUSH_S 2e-4

/* The tasks whose marks were not reached when last looked at. Each has a tray. */
static struct {
    struct {
        uint64_t mark;
        double built_in_s;
        bool has_user_kernel;
    } tasks[LINE_TRAYS];
    size_t first, end;
} queued;

static void forget_ended(struct device *device)
{
    while (queued.first < queued.end &&
           device->ops->queue_reached(device, queued.tasks[queued.first % LINE_TRAYS].mark))
        queued.first++;
}

static double backlog_s(struct device *device, double user_kernel_s)
{
    forget_ended(device);
    double seconds = 0;
    for (size_t i = queued.first; i < queued.end; i++)
        seconds += queued.tasks[i % LINE_TRAYS].built_in_s +
                   (queued.tasks[i % LINE_TRAYS].has_user_kernel ? user_kernel_s : 0);
    return seconds;
}

static double built_in_s(const struct task *task)
{
    return task->weight.launches_s + task->weight.kernels_s;
}

/* Users' kernels are guessed to take as long as the last one did. That may be far out, so a task
 * that joins the queue behind one does not say that it has begun, and can still be recalled. */
static enum status begin(struct runner *runner, struct task *task, struct error *err)
{
    int64_t last_us = runner->last_guest_task_us;
    double guess_s = task->unattended.step && last_us > 0 ? 1e-6 * (double)last_us : INFINITY;
    for (struct vigil vigil = vigil_begin(&runner->line.launcher_bell);
         backlog_s(runner->device, guess_s) >= BACKLOG_S;) {
        TRY(fate_check(&task->fate, err));
        TRY(vigil_watch(&vigil, runner->device, err));
    }
    task->began_us = clock_wall_us();
    task->unattended.queued_behind = isinf(backlog_s(runner->device, INFINITY));
    if (task->unattended.queued_behind || !json_is_true(json_member(task->order.head, "announce")))
        return WQ_OK;
    return rank_link_send(message_head("began", task->gang.attempt), NULL, 0, err);
}

enum status turn_await_earlier(struct runner *runner, struct task *task, int most,
                               struct error *err)
{
    for (struct vigil vigil = vigil_begin(&runner->line.launcher_bell); runner->line.closing > most;
         vigil_pause(&vigil))
        TRY(fate_check(&task->fate, err));
    return WQ_OK;
}

/* Some calls wait for all that is queued, and meanwhile hold a lock that the closer needs: loading
 * a module with variables, or launching into a full queue. If the kernel that they wait for never
 * ends, a task before it would time out in its place. So a guest prepares a task only behind the
 * oldest, and launches behind that one only for a task that is unattended. */
enum status turn_await_preparing(struct runner *runner, struct task *task, struct error *err)
{
    return runner->is_guest && runner->has_records_out ? turn_await_earlier(runner, task, 1, err)
                                                       : WQ_OK;
}

enum status turn_take(struct runner *runner, struct task *task, struct error *err)
{
    TRY(fate_check(&task->fate, err));
    if (task->tray.checks)
        return WQ_OK;
    if (built_in_s(task) + task->weight.user_s > WORTH_A_FLUSH_S && runner->line.closing > 0 &&
        runner->has_records_out)
        instruments_flush(&runner->instruments);
    if (!runner->is_guest || built_in_s(task) >= BACKLOG_S)
        TRY(begin(runner, task, err));
    for (struct vigil vigil = vigil_begin(&runner->line.launcher_bell);
         !(task->tray.checks = line_take_tray(&runner->line)); vigil_pause(&vigil))
        TRY(fate_check(&task->fate, err));
    return WQ_OK;
}

enum status turn_take_for_user(struct runner *runner, struct task *task, struct error *err)
{
    TRY(turn_take(runner, task, err));
    if (runner->has_records_out && !task->unattended.step)
        TRY(turn_await_earlier(runner, task, 0, err));
    return task->began_us ? WQ_OK : begin(runner, task, err);
}

enum status turn_mark(struct runner *runner, struct task *task, struct error *err)
{
    return task->tray.checks ? runner->device->ops->queue_mark(runner->device, &task->mark, err)
                             : WQ_OK;
}

enum status turn_end(struct runner *runner, struct task *task, struct error *err)
{
    if (!task->tray.checks)
        return WQ_OK;
    runner->has_records_out = !task->meter.collected;
    TRY(turn_mark(runner, task, err));
    forget_ended(runner->device);
    queued.tasks[queued.end % LINE_TRAYS].mark = task->mark;
    queued.tasks[queued.end % LINE_TRAYS].built_in_s = built_in_s(task);
    queued.tasks[queued.end++ % LINE_TRAYS].has_user_kernel = unattended_is_queued(task);
    return WQ_OK;
}
