#include "worker/rank/foreman.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/json.h"
#include "proto/log.h"

/* A short task ends by itself, and one that waits for its gang can be told to stop. Either is far
 * cheaper than a new CUDA context. */
enum { CANCEL_GRACE_MS = 100 };

struct waiting_task {
    struct waiting_task *next;
    struct message message;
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
    free(task);
}

void foreman_announce(struct foreman *foreman)
{
    uplink_send(foreman->uplink,
                json_pack("{s:s, s:b, s:i}", "type", "status", "ready", foreman->executor_ready,
                          "executor_pid", (int)foreman->child->pid),
                NULL, 0);
}

static void set_ready(struct foreman *foreman, bool ready)
{
    if (foreman->executor_ready == ready)
        return;
    foreman->executor_ready = ready;
    foreman_announce(foreman);
}

static void replace_executor(struct foreman *foreman)
{
    set_ready(foreman, false);
    child_kill(foreman->child);
}

static void on_deadline(uv_timer_t *timer)
{
    struct foreman *foreman = timer->data;
    if (foreman->verdict.status == WQ_OK)
        error_set(&foreman->verdict, WQ_TIMEOUT,
                  "the job was still running after its timeout_s of %g",
                  json_number_at(foreman->first->message.head, "timeout_s"));
    replace_executor(foreman);
}

static void hand_over_next(struct foreman *foreman)
{
    if (!foreman->first || foreman->first_is_running || !foreman->executor_ready)
        return;
    const struct message *task = &foreman->first->message;
    foreman->first_is_running = true;
    foreman->verdict.status = WQ_OK;
    child_send(foreman->child, json_incref(task->head), task->blob, task->blob_bytes);
    uv_update_time(foreman->child->loop);
    uv_timer_start(&foreman->deadline, on_deadline,
                   (uint64_t)ceil(1e3 * json_number_at(task->head, "timeout_s")), 0);
}

/* Takes over `head`. */
static void finish_running(struct foreman *foreman, json_t *head, const void *blob,
                           size_t blob_bytes)
{
    uplink_send(foreman->uplink, head, blob, blob_bytes);
    uv_timer_stop(&foreman->deadline);
    relay_abandon(&foreman->relay);
    foreman->first_is_running = false;
    forget(&foreman->first);
    hand_over_next(foreman);
}

static void cancel(struct foreman *foreman, struct waiting_task **link)
{
    const char *attempt = message_attempt(&(*link)->message);
    struct error verdict;
    error_set(&verdict, WQ_CANCELLED, "the task was called off");
    if (*link != foreman->first || !foreman->first_is_running) {
        uplink_send(foreman->uplink, message_failure(attempt, &verdict), NULL, 0);
        forget(link);
    } else if (foreman->verdict.status == WQ_OK) {
        foreman->verdict = verdict;
        child_send(foreman->child, message_head("cancel", attempt), NULL, 0);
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
    } else if (*link == foreman->first && foreman->first_is_running) {
        child_send(foreman->child, json_incref(message->head), message->blob, message->blob_bytes);
    }
}

void foreman_from_executor(struct foreman *foreman, const struct message *message)
{
    if (!foreman->first_is_running)
        return;
    if (message_is(message, "exchange")) {
        relay_start(&foreman->relay, &foreman->first->message, message);
    } else if (message_is(message, "done")) {
        if (json_is_true(json_member(message->head, "spent")))
            replace_executor(foreman);
        finish_running(foreman, json_incref(message->head), message->blob, message->blob_bytes);
    } else {
        uplink_send(foreman->uplink, json_incref(message->head), message->blob,
                    message->blob_bytes);
    }
}

void foreman_executor_started(struct foreman *foreman)
{
    set_ready(foreman, true);
    hand_over_next(foreman);
}

void foreman_executor_ended(struct foreman *foreman, const char *how)
{
    set_ready(foreman, false);
    if (!foreman->first_is_running)
        return;
    if (foreman->verdict.status == WQ_OK)
        error_set(&foreman->verdict, WQ_WORKER_LOST, "the executor ended with %s", how);
    const struct message *task = &foreman->first->message;
    log_warning("job %s: %s", json_text_at(task->head, "job"), foreman->verdict.message);
    finish_running(foreman, message_failure(message_attempt(task), &foreman->verdict), NULL, 0);
}

void foreman_drop_all(struct foreman *foreman)
{
    if (foreman->first_is_running)
        replace_executor(foreman);
    uv_timer_stop(&foreman->deadline);
    relay_abandon(&foreman->relay);
    foreman->first_is_running = false;
    while (foreman->first)
        forget(&foreman->first);
}

void foreman_init(struct foreman *foreman, struct child *child, struct uplink *uplink,
                  int pool_size)
{
    foreman->child = child;
    foreman->uplink = uplink;
    relay_init(&foreman->relay, child, pool_size);
    uv_timer_init(child->loop, &foreman->deadline);
    foreman->deadline.data = foreman;
}
