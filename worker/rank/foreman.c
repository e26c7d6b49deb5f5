#include "worker/rank/foreman.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/json.h"
#include "proto/log.h"

/* A short task ends by itself, and one that waits for its gang or its compiler can be told to stop.
 * Either is far cheaper than a new CUDA context. */
enum { CANCEL_GRACE_MS = 100 };

struct waiting_task {
    struct waiting_task *next;
    struct message message;
    json_t *log; /* As it stood before the first kernel, if there was any. */
};

/* The link that points to the attempt's task, or the empty one at the end. */
static struct waiting_task **find(struct foreman *foreman, const char *attempt)
{
    struct waiting_task **link = &foreman->first;
    while (*link && strcmp(message_attempt(&(*link)->message), attempt) != 0)
        link = &(*link)->next;
    return link;
}

static void forget(struct waiting_task **link)
{
    struct waiting_task *task = *link;
    *link = task->next;
    message_release(&task->message);
    json_decref(task->log);
    free(task);
}

/* For a task that no executor will answer for. */
static void fail(struct foreman *foreman, struct waiting_task **link, const struct error *failure)
{
    const struct message *task = &(*link)->message;
    if (failure->status != WQ_CANCELLED)
        log_warning("job %s: %s", json_text_at(task->head, "job"), failure->message);
    json_t *done = message_failure(message_attempt(task), failure);
    if ((*link)->log)
        json_object_set(done, "log", (*link)->log);
    uplink_send(foreman->uplink, done, NULL, 0);
    forget(link);
}

void foreman_announce(struct foreman *foreman)
{
    uplink_send(foreman->uplink,
                json_pack("{s:s, s:b, s:i, s:i}", "type", "status", "ready",
                          foreman->executor_ready, "executor_pid", (int)foreman->executor->pid,
                          "guest_pid",
                          foreman->guest.state == GUEST_READY ? (int)foreman->guest.child.pid : 0),
                NULL, 0);
}

static void set_ready(struct foreman *foreman, bool ready)
{
    if (foreman->executor_ready == ready)
        return;
    foreman->executor_ready = ready;
    foreman_announce(foreman);
}

static void replace_running(struct foreman *foreman)
{
    if (foreman->running == foreman->executor) {
        set_ready(foreman, false);
        child_kill(foreman->executor);
    } else {
        guest_replace(&foreman->guest);
        foreman_announce(foreman);
    }
}

static void on_deadline(uv_timer_t *timer)
{
    struct foreman *foreman = timer->data;
    if (foreman->verdict.status == WQ_OK)
        error_set(&foreman->verdict, WQ_TIMEOUT,
                  "the job was still running after its timeout_s of %g",
                  json_number_at(foreman->first->message.head, "timeout_s"));
    replace_running(foreman);
}

static const char *guest_owner_of(const struct waiting_task *task)
{
    return task ? json_string_value(json_member(task->message.head, "guest_of")) : NULL;
}

/* `*child` is NULL if the one for the first task is not ready yet. */
static enum status find_child(struct foreman *foreman, struct child **child, struct error *err)
{
    const char *owner = guest_owner_of(foreman->first);
    bool ready = foreman->executor_ready;
    if (owner) {
        if (foreman->guest.state == GUEST_ABSENT)
            budget_make_room(&foreman->budget, &foreman->guest.child);
        TRY(compile_desk_open(&foreman->desk, err));
        TRY(guest_claim(&foreman->guest, owner, &ready, err));
    }
    if (ready)
        *child = owner ? &foreman->guest.child : foreman->executor;
    return WQ_OK;
}

static void hand_over_next(struct foreman *foreman)
{
    if (foreman->running)
        return;
    loop_linger_renew(&foreman->linger);
    struct error failure;
    while (foreman->first && find_child(foreman, &foreman->running, &failure) != WQ_OK)
        fail(foreman, &foreman->first, &failure);
    if (!foreman->first || !foreman->running)
        return;
    const struct message *task = &foreman->first->message;
    foreman->verdict.status = WQ_OK;
    json_object_set_new(task->head, "bytes_held_beside",
                        json_integer(budget_held_by_other(&foreman->budget, foreman->running)));
    child_send(foreman->running, json_incref(task->head), task->blob, task->blob_bytes);
    uv_update_time(foreman->executor->loop);
    uv_timer_start(&foreman->deadline, on_deadline,
                   (uint64_t)ceil(1e3 * json_number_at(task->head, "timeout_s")), 0);
}

static void stop_serving(struct foreman *foreman)
{
    uv_timer_stop(&foreman->deadline);
    relay_abandon(&foreman->relay);
    compile_desk_abandon(&foreman->desk);
    foreman->running = NULL;
}

static void cancel(struct foreman *foreman, struct waiting_task **link)
{
    struct error verdict;
    error_set(&verdict, WQ_CANCELLED, "the task was called off");
    if (*link != foreman->first || !foreman->running) {
        fail(foreman, link, &verdict);
        hand_over_next(foreman);
    } else if (foreman->verdict.status == WQ_OK) {
        foreman->verdict = verdict;
        child_send(foreman->running, message_head("cancel", message_attempt(&(*link)->message)),
                   NULL, 0);
        uv_timer_start(&foreman->deadline, on_deadline, CANCEL_GRACE_MS, 0);
    }
}

void foreman_from_daemon(struct foreman *foreman, const struct message *message, const char *folder)
{
    struct waiting_task **link = find(foreman, message_attempt(message));
    if (!*link && message_is(message, "task")) {
        *link = NEW(struct waiting_task);
        (*link)->message = message_copy(message);
        json_object_set_new((*link)->message.head, "folder", json_string(folder));
        hand_over_next(foreman);
    } else if (*link && message_is(message, "cancel")) {
        cancel(foreman, link);
    } else if (*link == foreman->first && foreman->running) {
        child_send(foreman->running, json_incref(message->head), message->blob,
                   message->blob_bytes);
    }
}

void foreman_from_child(struct foreman *foreman, struct child *child, const struct message *message)
{
    if (budget_hear(&foreman->budget, child, message) || child != foreman->running)
        return;
    if (message_is(message, "exchange")) {
        relay_start(&foreman->relay, &foreman->first->message, message);
        return;
    }
    if (message_is(message, "compile")) {
        compile_desk_ask(&foreman->desk, message);
        return;
    }
    if (message_is(message, "log")) {
        json_decref(foreman->first->log);
        foreman->first->log = json_incref(json_member(message->head, "log"));
        return;
    }
    if (json_is_true(json_member(message->head, "spent")))
        replace_running(foreman);
    uplink_forward(foreman->uplink, message);
    if (message_is(message, "done")) {
        stop_serving(foreman);
        forget(&foreman->first);
        hand_over_next(foreman);
    }
}

static void child_ended(struct foreman *foreman, const struct child *child,
                        const struct error *failure)
{
    budget_release(&foreman->budget, child);
    if (foreman->running == child) {
        stop_serving(foreman);
        fail(foreman, &foreman->first,
             foreman->verdict.status == WQ_OK ? failure : &foreman->verdict);
    }
    hand_over_next(foreman);
}

void foreman_executor_started(struct foreman *foreman)
{
    set_ready(foreman, true);
    hand_over_next(foreman);
}

void foreman_executor_ended(struct foreman *foreman, const char *how)
{
    struct error failure;
    error_set(&failure, WQ_WORKER_LOST, "the executor ended with %s", how);
    set_ready(foreman, false);
    child_ended(foreman, foreman->executor, &failure);
}

static void on_guest_ready(struct guest *guest)
{
    struct foreman *foreman = CONTAINER_OF(guest, struct foreman, guest);
    foreman_announce(foreman);
    hand_over_next(foreman);
}

static void on_guest_message(struct guest *guest, const struct message *message)
{
    foreman_from_child(CONTAINER_OF(guest, struct foreman, guest), &guest->child, message);
}

static void on_guest_end(struct guest *guest, const struct error *failure, bool had_started)
{
    struct foreman *foreman = CONTAINER_OF(guest, struct foreman, guest);
    foreman_announce(foreman);
    if (!had_started && guest_owner_of(foreman->first))
        fail(foreman, &foreman->first, failure);
    child_ended(foreman, &guest->child, failure);
}

void foreman_drop_all(struct foreman *foreman)
{
    if (foreman->running)
        replace_running(foreman);
    stop_serving(foreman);
    while (foreman->first)
        forget(&foreman->first);
}

void foreman_init(struct foreman *foreman, struct child *executor, struct uplink *uplink,
                  int pool_size)
{
    struct guest *guest = &foreman->guest;
    foreman->executor = executor;
    foreman->uplink = uplink;
    *guest = (struct guest){
        .on_ready = on_guest_ready, .on_message = on_guest_message, .on_end = on_guest_end};
    guest_init(guest, executor->loop, executor->options);
    guest->child.on_stuck = executor->on_stuck;
    compile_desk_init(&foreman->desk, &guest->child);
    foreman->budget = (struct budget){{{.child = executor}, {.child = &guest->child}}};
    relay_init(&foreman->relay, executor, pool_size);
    uv_timer_init(executor->loop, &foreman->deadline);
    foreman->deadline.data = foreman;
    loop_linger_init(&foreman->linger, executor->loop);
}
