#include "worker/executor/replay.h"

#include <math.h>
#include <stdlib.h>

#include "proto/base.h"
#include "proto/json.h"
#include "worker/guest/user_step.h"

struct player {
    const struct task *task;
    const struct replay *replay;
    struct device *device;
    const struct tracer *tracer;
    bool counting; /* The card is either timed or counted. */
};

static void set_counting(struct player *player, bool counting)
{
    if (counting == player->counting)
        return;
    player->counting = counting;
    if (!counting)
        counters_end();
    player->tracer->pause(counting);
}

/* To the kernel's starting state, with a cold cache. */
static enum status rewind_call(void *context, struct error *err)
{
    const struct player *player = context;
    struct device *device = player->device;
    if (player->replay->user)
        TRY(user_steps->rewind(player->replay->user, err));
    TRY(device->ops->queue_flush_cache(device, player->task->flush_memory, err));
    return device->ops->queue_wait(device, err);
}

static enum status repeat_call(void *context, struct error *err)
{
    const struct player *player = context;
    const struct replay *replay = player->replay;
    TRY(replay->user ? user_steps->launch(replay->user, err) : replay->run(&replay->call, err));
    return player->device->ops->queue_wait(player->device, err);
}

static enum status repeat_traced(struct player *player, struct trace *trace, struct error *err)
{
    set_counting(player, false);
    for (int64_t i = 0; i < player->replay->timed_launches; i++) {
        TRY(rewind_call(player, err));
        player->tracer->begin(trace, 0);
        enum status status = repeat_call(player, err);
        player->tracer->end();
        TRY(status);
    }
    return WQ_OK;
}

static int compare_seconds(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static json_t *timing_to_json(const struct trace_record *records, size_t record_count,
                              struct cost cost)
{
    double *seconds = alloc_zeroed(record_count, sizeof *seconds);
    size_t count = 0;
    double mean = 0;
    for (size_t i = 0; i < record_count; i++)
        if (records[i].kind == TRACE_KERNEL)
            mean += seconds[count++] = trace_seconds(&records[i]);
    mean /= (double)count;
    qsort(seconds, count, sizeof *seconds, compare_seconds);
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += (seconds[i] - mean) * (seconds[i] - mean);
    double median = count > 0 ? (seconds[(count - 1) / 2] + seconds[count / 2]) / 2 : NAN;
    json_t *timing = json_pack(
        "{s:I, s:o, s:o, s:o, s:o, s:o}", "launches", (json_int_t)count, "median_s",
        json_measured(median), "min_s", json_measured(count > 0 ? seconds[0] : NAN), "noise",
        json_measured(sqrt(squares / (double)count) / mean), "bytes_per_s",
        json_measured(cost.bytes / median), "flops_per_s", json_measured(cost.flops / median));
    free(seconds);
    return timing;
}

static enum status time_call(struct player *player, const struct meter *meter,
                             const struct error *obstacle, struct error *err)
{
    size_t count = 0;
    struct trace_record *records = NULL;
    enum status status = WQ_OK;
    if (obstacle->status == WQ_OK) {
        struct trace *trace = player->tracer->open();
        status = repeat_traced(player, trace, err);
        if (status == WQ_OK)
            player->tracer->flush();
        records = player->tracer->close(trace, &count);
    }
    json_t *timing =
        timing_to_json(records, count, meter->calls[player->replay->metered_call].cost);
    json_object_set_new(timing, "unmeasured",
                        obstacle->status == WQ_OK ? json_null() : json_string(obstacle->message));
    if (status == WQ_OK)
        json_object_set(player->replay->info, "timing", timing);
    json_decref(timing);
    free(records);
    return status;
}

static enum status count_call(struct player *player, struct meter *meter, struct error *err)
{
    size_t count = 0;
    struct trace_record *launches = meter_launches_of(meter, player->replay->metered_call, &count);
    if (count == 0)
        return WQ_OK;
    set_counting(player, true);
    enum status status = counters_begin(player->device, err);
    if (status == WQ_OK)
        status = counters_measure(&(struct repeatable){rewind_call, repeat_call, player}, launches,
                                  count, err);
    if (status != WQ_UNAVAILABLE)
        return status;
    meter->unprofiled = *err;
    return WQ_OK;
}

enum status replay_task(struct task *task, struct device *device, const struct card_lock *lock,
                        struct error *err)
{
    struct meter *meter = &task->meter;
    struct error obstacle = meter->instruments->refusal;
    if (device->backend != BACKEND_CUDA)
        error_set(&obstacle, WQ_UNAVAILABLE, "the CPU back end has no GPU counters");
    else if (obstacle.status == WQ_OK)
        card_lock_take_alone(lock, &obstacle);
    if (task->spec.profile)
        meter->unprofiled = obstacle;

    struct player player = {.task = task, .device = device, .tracer = meter->instruments->tracer};
    enum status status = WQ_OK;
    for (size_t r = task->replay_count; r-- > 0 && status == WQ_OK;) {
        player.replay = &task->replays[r];
        if (player.replay->timed_launches > 0)
            status = time_call(&player, meter, &obstacle, err);
        if (status == WQ_OK && task->spec.profile && meter->unprofiled.status == WQ_OK)
            status = count_call(&player, meter, err);
    }
    set_counting(&player, false);
    return status;
}
