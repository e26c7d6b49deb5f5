#include "worker/executor/turn.h"

#include "proto/clock.h"
#include "proto/json.h"
#include "worker/comm/rank_link.h"

/* Work in the queue, below which the next task joins it. */
#define BACKLOG_S 2.5e-3

/* The tracer's records of earlier tasks would be held up until this one's kernels end, unless a
 * flush comes between. A task that is shorter than this is not worth one. */
#define WORTH_A_FLUSH_S 2e-4

/* The tasks whose marks were not reached when last looked at. Each has a tray. */
static struct {
    struct {
        uint64_t mark;
        double weight_s;
    } tasks[LINE_TRAYS];
    size_t first, end;
} queued;

static double backlog_s(struct device *device)
{
    while (queued.first < queued.end &&
           device->ops->queue_reached(device, queued.tasks[queued.first % LINE_TRAYS].mark))
        queued.first++;
    double seconds = 0;
    for (size_t i = queued.first; i < queued.end; i++)
        seconds += queued.tasks[i % LINE_TRAYS].weight_s;
    return seconds;
}

static double built_in_s(const struct task *task)
{
    return task->weight.launches_s + task->weight.kernels_s;
}

static enum status begin(struct runner *runner, struct task *task, struct error *err)
{
    for (struct vigil vigil = vigil_begin(&runner->line.launcher_bell);
         backlog_s(runner->device) >= BACKLOG_S;) {
        TRY(fate_check(&task->fate, err));
        TRY(vigil_watch(&vigil, runner->device, err));
    }
    task->began_us = clock_wall_us();
    if (!json_is_true(json_member(task->order.head, "announce")))
        return WQ_OK;
    return rank_link_send(message_head("began", task->gang.attempt), NULL, 0, err);
}

enum status turn_take(struct runner *runner, struct task *task, struct error *err)
{
    TRY(fate_check(&task->fate, err));
    if (task->tray.words)
        return WQ_OK;
    if (built_in_s(task) + task->weight.user_s > WORTH_A_FLUSH_S && runner->line.closing > 0 &&
        runner->has_records_out)
        instruments_flush(&runner->instruments);
    if (!runner->is_guest || built_in_s(task) >= BACKLOG_S)
        TRY(begin(runner, task, err));
    for (struct vigil vigil = vigil_begin(&runner->line.launcher_bell);
         !(task->tray.words = line_take_tray(&runner->line)); vigil_pause(&vigil))
        TRY(fate_check(&task->fate, err));
    return WQ_OK;
}

enum status turn_take_for_user(struct runner *runner, struct task *task, struct error *err)
{
    TRY(turn_take(runner, task, err));
    return task->began_us ? WQ_OK : begin(runner, task, err);
}

enum status turn_mark(struct runner *runner, struct task *task, struct error *err)
{
    return task->tray.words ? runner->device->ops->queue_mark(runner->device, &task->mark, err)
                            : WQ_OK;
}

enum status turn_end(struct runner *runner, struct task *task, struct error *err)
{
    if (!task->tray.words)
        return WQ_OK;
    runner->has_records_out = !task->meter.collected;
    TRY(turn_mark(runner, task, err));
    backlog_s(runner->device);
    queued.tasks[queued.end % LINE_TRAYS].mark = task->mark;
    queued.tasks[queued.end++ % LINE_TRAYS].weight_s =
        built_in_s(task) + (task->unattended && task->user_started ? task->weight.user_s : 0);
    return WQ_OK;
}
