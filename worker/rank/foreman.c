#include "worker/rank/foreman.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/json.h"
#include "proto/log.h"
#include "worker/rank/sight.h"

/* A short task ends by itself, and one that waits for its gang or its compiler can be told to stop.
 * Either is far cheaper than a new CUDA context. */
enum { CANCEL_GRACE_MS = 100 };

/* A task that iterates stops between two launches, once its whole gang has heard. */
enum { STOPPABLE_GRACE_MS = 2000 };

struct waiting_task {
    struct waiting_task *next;
    char attempt[ID_SIZE];
    struct message message;
    json_t *log; /* As it stood before the first kernel, if there was any. */
    bool handed, cancelled, stoppable;
    bool alone; /* It was among those in a child that died. */
};

/* The link that points to the attempt's task, or the empty one at the end. */
static struct waiting_task **find(struct foreman *foreman, const char *attempt)
{
    struct waiting_task **link = &foreman->first;
    while (*link && strcmp((*link)->attempt, attempt) != 0)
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

static const char *job_of(const struct waiting_task *task)
{
    return json_text_at(task->message.head, "job");
}

/* For a task that no executor will answer for. */
static void fail(struct foreman *foreman, struct waiting_task **link, const struct error *failure)
{
    const struct message *task = &(*link)->message;
    if (failure->status != WQ_CANCELLED)
        log_warning("job %s: %s", job_of(*link), failure->message);
    json_t *done = message_failure(message_attempt(task), failure);
    if (failure->status == WQ_WORKER_LOST)
        json_object_set_new(done, "died", json_true());
    if ((*link)->log)
        json_object_set(done, "log", (*link)->log);
    uplink_send(foreman->uplink, done, NULL, 0);
    forget(link);
}

/* Tells the daemon whether tasks can run here. */
static void announce(struct foreman *foreman)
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
    announce(foreman);
}

static void replace_running(struct foreman *foreman)
{
    if (foreman->running == foreman->executor) {
        set_ready(foreman, false);
        child_kill(foreman->executor);
    } else {
        guest_replace(&foreman->guest);
        announce(foreman);
    }
}

static void dismiss_running(struct foreman *foreman)
{
    foreman->dismissing = true;
    uv_timer_stop(&foreman->deadline);
    replace_running(foreman);
}

static void cancel(struct foreman *foreman, struct waiting_task **link);

static void on_deadline(uv_timer_t *timer)
{
    struct foreman *foreman = timer->data;
    struct waiting_task *first = foreman->first;
    if (!first->cancelled)
        error_set(&foreman->verdict, WQ_TIMEOUT,
                  "the job was still running after its timeout_s of %g",
                  json_number_at(first->message.head, "timeout_s"));
    if (first->stoppable && !first->cancelled)
        cancel(foreman, &foreman->first);
    else
        dismiss_running(foreman);
}

static void set_deadline(struct foreman *foreman)
{
    const struct waiting_task *first = foreman->first;
    uv_timer_stop(&foreman->deadline);
    if (foreman->in_hand == 0 || foreman->dismissing)
        return;
    double timeout_ms = ceil(1e3 * json_number_at(first->message.head, "timeout_s"));
    uint64_t grace_ms = first->stoppable ? STOPPABLE_GRACE_MS : CANCEL_GRACE_MS;
    uv_update_time(foreman->executor->loop);
    uv_timer_start(&foreman->deadline, on_deadline,
                   first->cancelled ? grace_ms : (uint64_t)timeout_ms, 0);
}

static const char *guest_owner_of(const struct waiting_task *task)
{
    return task ? json_string_value(json_member(task->message.head, "guest_of")) : NULL;
}

/* `*child` is left alone if the one for the first task is not ready yet. */
static enum status find_child(struct foreman *foreman, struct child **child, struct error *err)
{
    const char *owner = guest_owner_of(foreman->first);
    bool ready = foreman->executor_ready;
    if (owner) {
        if (foreman->guest.state == GUEST_ABSENT)
            budget_ease(&foreman->budget, &foreman->guest.child);
        TRY(compile_desk_open(&foreman->desk, err));
        TRY(guest_claim(&foreman->guest, owner, &ready, err));
    }
    if (ready)
        *child = owner ? &foreman->guest.child : foreman->executor;
    return WQ_OK;
}

static bool may_join(const struct waiting_task *first, const struct waiting_task *task)
{
    const char *owner = guest_owner_of(first);
    const char *other = guest_owner_of(task);
    return !first->alone && !task->alone &&
           (owner && other ? strcmp(owner, other) == 0 : owner == other);
}

static void hand_over(struct foreman *foreman, struct waiting_task *task)
{
    const struct message *message = &task->message;
    json_object_set_new(message->head, "bytes_held_beside",
                        json_integer(budget_held_by_other(&foreman->budget, foreman->running)));
    child_send(foreman->running, json_incref(message->head), message->blob, message->blob_bytes);
    task->handed = true;
    if (foreman->in_hand++ == 0)
        set_deadline(foreman);
}

static void hand_over_next(struct foreman *foreman)
{
    loop_linger_renew(&foreman->linger);
    struct error failure;
    while (!foreman->running && foreman->first &&
           find_child(foreman, &foreman->running, &failure) != WQ_OK)
        fail(foreman, &foreman->first, &failure);
    if (!foreman->running || foreman->dismissing)
        return;
    for (struct waiting_task *task = foreman->first; task; task = task->next) {
        if (task->handed)
            continue;
        if (task != foreman->first && !may_join(foreman->first, task))
            return;
        hand_over(foreman, task);
    }
}

static void fail_cancelled(struct foreman *foreman, struct waiting_task **link)
{
    struct error verdict;
    error_set(&verdict, WQ_CANCELLED, "the task was called off");
    fail(foreman, link, &verdict);
}

/* A GPU context takes a while to die, and the gang may notice before we can report it. */
static bool is_about_to_report_death(const struct foreman *foreman)
{
    return !foreman->running->channel && !foreman->dismissing && foreman->in_hand == 1;
}

static void cancel(struct foreman *foreman, struct waiting_task **link)
{
    struct waiting_task *task = *link;
    if (!task->handed) {
        fail_cancelled(foreman, link);
        hand_over_next(foreman);
    } else if (!task->cancelled && !is_about_to_report_death(foreman)) {
        task->cancelled = true;
        child_send(foreman->running, message_head("cancel", task->attempt), NULL, 0);
        if (task == foreman->first)
            set_deadline(foreman);
    }
}

void foreman_from_daemon(struct foreman *foreman, const struct message *message)
{
    struct waiting_task **link = find(foreman, message_attempt(message));
    if (!*link && message_is(message, "task")) {
        *link = NEW(struct waiting_task);
        text_copy((*link)->attempt, sizeof(*link)->attempt, message_attempt(message));
        (*link)->message = message_copy(message);
        sight_direct(foreman->uplink->options, foreman->uplink->access, (*link)->message.head);
        hand_over_next(foreman);
    } else if (message_is(message, "forget")) {
        child_send(foreman->executor, json_incref(message->head), NULL, 0);
        child_send(&foreman->guest.child, json_incref(message->head), NULL, 0);
    } else if (*link && message_is(message, "cancel")) {
        /* A gang that has lost a member cannot agree to stop. */
        (*link)->stoppable &= !json_member(message->head, "lost");
        cancel(foreman, link);
    } else if (*link && (*link)->handed) {
        child_send(foreman->running, json_incref(message->head), message->blob,
                   message->blob_bytes);
    }
}

static void hear_done(struct foreman *foreman, struct waiting_task **link,
                      const struct message *done)
{
    bool spent = json_is_true(json_member(done->head, "spent"));
    /* A guest can tell from its marks whose kernel faulted. The executor is not trusted to. */
    if (spent && foreman->running == foreman->executor && foreman->in_hand > 1) {
        replace_running(foreman);
        return;
    }
    if (spent)
        dismiss_running(foreman);
    relay_abandon(&foreman->relay);
    compile_desk_abandon(&foreman->desk, (*link)->attempt);
    bool was_first = link == &foreman->first;
    if (was_first && foreman->verdict.status != WQ_OK) {
        fail(foreman, link, &foreman->verdict);
        foreman->verdict.status = WQ_OK;
    } else {
        uplink_forward(foreman->uplink, done);
        forget(link);
    }
    if (--foreman->in_hand == 0 && !foreman->dismissing)
        foreman->running = NULL;
    if (was_first)
        set_deadline(foreman);
    hand_over_next(foreman);
}

/* The daemon keeps a list for each child, and empties it when that child goes. */
static void pass_on_holdings(struct foreman *foreman, const struct child *child,
                             const struct message *message)
{
    json_object_set_new(message->head, "guest", json_boolean(child != foreman->executor));
    uplink_send(foreman->uplink, json_incref(message->head), NULL, 0);
}

void foreman_from_child(struct foreman *foreman, struct child *child, const struct message *message)
{
    if (budget_hear(&foreman->budget, child, message))
        return;
    struct waiting_task **link = find(foreman, message_attempt(message));
    if (message_is(message, "holds")) {
        pass_on_holdings(foreman, child, message);
    } else if (child != foreman->running || !*link || !(*link)->handed) {
        return;
    } else if (message_is(message, "done")) {
        hear_done(foreman, link, message);
    } else if (message_is(message, "exchange")) {
        relay_start(&foreman->relay, &(*link)->message, message);
    } else if (message_is(message, "stoppable")) {
        (*link)->stoppable = json_is_true(json_member(message->head, "is"));
    } else if (message_is(message, "compile")) {
        compile_desk_ask(&foreman->desk, message);
    } else if (message_is(message, "log")) {
        json_decref((*link)->log);
        (*link)->log = json_incref(json_member(message->head, "log"));
    } else {
        uplink_forward(foreman->uplink, message);
    }
}

static void stop_serving(struct foreman *foreman)
{
    uv_timer_stop(&foreman->deadline);
    relay_abandon(&foreman->relay);
    compile_desk_abandon(&foreman->desk, NULL);
    foreman->running = NULL;
    foreman->in_hand = 0;
    foreman->dismissing = false;
    foreman->verdict.status = WQ_OK;
}

static void take_tasks_back(struct foreman *foreman, const struct error *failure)
{
    bool unexplained = !foreman->dismissing;
    if (foreman->verdict.status != WQ_OK)
        fail(foreman, &foreman->first, &foreman->verdict);
    else if (unexplained && foreman->in_hand == 1 && !foreman->first->cancelled)
        fail(foreman, &foreman->first, failure);
    for (struct waiting_task **link = &foreman->first; *link && (*link)->handed;) {
        if ((*link)->cancelled) {
            fail_cancelled(foreman, link);
            continue;
        }
        if (unexplained)
            log_warning("job %s: runs again alone, since %s", job_of(*link), failure->message);
        (*link)->handed = (*link)->stoppable = false;
        (*link)->alone |= unexplained;
        link = &(*link)->next;
    }
    stop_serving(foreman);
}

static void child_ended(struct foreman *foreman, const struct child *child,
                        const struct error *failure)
{
    budget_release(&foreman->budget, child);
    if (foreman->running == child)
        take_tasks_back(foreman, failure);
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
    announce(foreman);
    hand_over_next(foreman);
}

static void on_guest_message(struct guest *guest, const struct message *message)
{
    foreman_from_child(CONTAINER_OF(guest, struct foreman, guest), &guest->child, message);
}

static void on_guest_end(struct guest *guest, const struct error *failure, bool had_started)
{
    struct foreman *foreman = CONTAINER_OF(guest, struct foreman, guest);
    announce(foreman);
    if (!had_started && guest_owner_of(foreman->first))
        fail(foreman, &foreman->first, failure);
    child_ended(foreman, &guest->child, failure);
}

void foreman_link_up(struct foreman *foreman)
{
    announce(foreman);
    json_t *order = message_head("recount", NULL);
    if (foreman->executor_ready)
        child_send(foreman->executor, json_incref(order), NULL, 0);
    if (foreman->guest.state == GUEST_READY)
        child_send(&foreman->guest.child, json_incref(order), NULL, 0);
    json_decref(order);
}

void foreman_drop_all(struct foreman *foreman)
{
    if (foreman->running)
        replace_running(foreman);
    stop_serving(foreman);
    while (foreman->first) {
        log_info("job %s: dropped, since this worker has no link to report on",
                 job_of(foreman->first));
        forget(&foreman->first);
    }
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
