#include "server/service/attempt.h"

#include <stdlib.h>
#include <string.h>

#include "proto/clock.h"
#include "proto/json.h"
#include "proto/log.h"
#include "proto/state.h"
#include "server/service/ending.h"
#include "server/service/grant.h"
#include "server/service/listing.h"
#include "server/service/results.h"
#include "server/service/run_watch.h"
#include "server/store/folder.h"

struct attempt {
    char id[ID_SIZE];
    struct service *service;
    struct job *job;          /* NULL once it has let go. */
    struct data_rows outputs; /* They have their ids from the start, for the workers' caches. */
    size_t file_count;
    struct grant *grant; /* While its members may move data by HTTP. */
    int64_t sent_us;
    bool lined_up;  /* It was sent to a worker that had others. */
    double quota_s; /* Its user's for a day, if that is what its timeout comes from; else 0. */

    int members, unfinished, ready;
    struct worker **workers; /* NULL for a member that has finished. */
    struct message *dones;   /* Empty for a member that was lost. */

    char communicator[ID_SIZE]; /* The one that all members so far hold, or empty. */
    struct error failure;
    struct error mismatch; /* It stops no member, and fails the job if nothing else does. */

    /* Whether a loss counts against the job. The first member to die or to drain settles it: what
     * then happens to the others follows from that. */
    enum blame { BLAME_OPEN, BLAME_CHARGED, BLAME_EXCUSED } blame;
};

static void tell_members(struct attempt *attempt, const char *type, const void *blob,
                         size_t blob_bytes)
{
    for (int m = 0; m < attempt->members; m++)
        if (attempt->workers[m])
            channel_send(attempt->workers[m]->channel, message_head(type, attempt->id), blob,
                         blob_bytes);
}

static void begin(struct seat *seat, int index, bool is_stored_now)
{
    const struct attempt *attempt = seat->duties[index].attempt;
    struct job *job = attempt->job;
    seat_begin_duty(seat, index);
    if (!job || job->record.state != JOB_QUEUED)
        return;
    for (int m = 0; m < attempt->members; m++)
        text_append_item(&job->record.workers, attempt->workers[m]->id_text);
    job_apply(job, JOB_DISPATCHED);
    job->record.backend = attempt->workers[0]->seat.backend;
    if (is_stored_now)
        job_save(job);
    listing_hear(job);
}

static void begin_first(struct seat *seat)
{
    if (seat->tasks > 0)
        begin(seat, 0, seat->duties[0].weight_s >= SEAT_BRIEF_S);
}

/* A job that has started is left to finish, so one alone must not outlast a whole day's quota. */
static double limiting_quota_s(const struct job *job)
{
    double quota_s = job->user->quota.run_s;
    return quota_s < job->timeout_s * job->ticket.gpus ? quota_s : 0;
}

/* What all members are told. Only a gang needs to agree on its memory. */
static json_t *task_head(const struct attempt *attempt, struct seat *const *seats)
{
    const struct job *job = attempt->job;
    json_t *ranks = json_array();
    int64_t memory_bytes = INT64_MAX;
    for (int m = 0; m < attempt->members; m++) {
        int64_t own_bytes = json_integer_at(worker_of(seats[m])->identity, "memory_bytes");
        memory_bytes = own_bytes < memory_bytes ? own_bytes : memory_bytes;
        json_array_append_new(ranks, json_integer(seats[m]->rank));
    }
    json_t *ids = attempt->file_count > 0 ? json_array() : NULL;
    for (size_t o = 0; ids && o < attempt->outputs.count; o++) {
        const struct data_row *row = &attempt->outputs.items[o];
        json_array_append_new(ids, row->bytes ? json_null() : json_string(row->id));
    }
    double timeout_s = attempt->quota_s > 0 ? attempt->quota_s / attempt->members : job->timeout_s;
    return json_pack("{s:s, s:s, s:s, s:f, s:o, s:s*, s:o*, s:o*, s:o*}", "type", "task", "attempt",
                     attempt->id, "job", job->record.id, "timeout_s", timeout_s, "ranks", ranks,
                     "guest_of", job->ticket.user_code ? job->record.owner : NULL, "outputs", ids,
                     "memory_bytes", attempt->members > 1 ? json_integer(memory_bytes) : NULL,
                     "announce", seats[0]->load_s >= SEAT_BRIEF_S ? json_true() : NULL);
}

void attempt_start(struct job *job, struct seat *const *seats)
{
    int members = job->ticket.gpus;
    struct attempt *attempt = job->attempt = NEW(struct attempt);
    *attempt = (struct attempt){.service = job->service,
                                .job = job,
                                .outputs = results_prepare(job),
                                .sent_us = clock_wall_us(),
                                .lined_up = seats[0]->tasks > 0,
                                .quota_s = limiting_quota_s(job),
                                .members = members,
                                .unfinished = members,
                                .workers = alloc_zeroed((size_t)members, sizeof(struct worker *)),
                                .dones = alloc_zeroed((size_t)members, sizeof *attempt->dones)};
    id_generate(attempt->id);
    for (size_t o = 0; o < attempt->outputs.count; o++)
        if (!attempt->outputs.items[o].bytes)
            attempt->file_count = o + 1;

    json_t *head = task_head(attempt, seats);
    attempt->grant = grant_new(job, attempt->id, seats, head);
    uint64_t serial = job->service->cluster.placements++;
    uint64_t now_ns = clock_steady_ns();
    double now_s = 1e-9 * (double)now_ns;
    for (int m = 0; m < members; m++) {
        struct worker *worker = attempt->workers[m] = worker_of(seats[m]);
        if (seats[m]->tasks == 0)
            worker->busy_since_ns = now_ns;
        struct duty *duty = seat_add_duty(seats[m], &job->ticket, serial, now_s);
        duty->attempt = attempt;
        duty->member = m;
        if (m > 0)
            json_object_set_new(head, "member", json_integer(m));
        packed_work_send(&job->work, worker->channel, json_incref(head));
    }
    json_decref(head);
    run_watch_hear_start(job->service, job->user, now_s);
    for (int m = 0; m < members && !attempt->lined_up; m++)
        begin_first(seats[m]);
}

void attempt_store_starts(struct service *service)
{
    for (size_t i = 0; i < service->cluster.count; i++) {
        const struct seat *seat = service->cluster.seats[i];
        struct job *job = seat->tasks > 0 ? seat->duties[0].attempt->job : NULL;
        if (job && job->unsaved)
            job_save(job);
    }
}

/* The signal that drains a worker also reaches the compilers and libraries under it. */
static bool is_loss(const struct attempt *attempt)
{
    enum status status = attempt->failure.status;
    return status == WQ_WORKER_LOST || (attempt->blame == BLAME_EXCUSED &&
                                        (status == WQ_INTERNAL || status == WQ_COMPILE_ERROR));
}

static void retry_or_fail(struct job *job, const struct attempt *attempt)
{
    struct job_record *record = &job->record;
    bool excused = attempt->blame == BLAME_EXCUSED;
    if (!is_loss(attempt)) {
        ending_fail(job, &attempt->failure, results_account(attempt->dones, attempt->members));
    } else if (record->state == JOB_QUEUED) {
        queue_push(&job->service->queue, &job->ticket);
    } else if (!excused && record->losses + 1 >= JOB_MAX_LOSSES) {
        struct error failure;
        error_set(&failure, WQ_WORKER_LOST, "the job lost a worker %d times; the last time, %s",
                  JOB_MAX_LOSSES, attempt->failure.message);
        ending_fail(job, &failure, (struct account){0});
    } else {
        log_warning("job %s: back in the queue: %s", record->id, attempt->failure.message);
        job_apply(job, excused ? JOB_RETURNED : JOB_LOST);
        queue_push(&job->service->queue, &job->ticket);
        job_save(job);
        listing_hear(job);
    }
}

static void conclude(struct attempt *attempt)
{
    struct service *service = attempt->service;
    struct job *job = attempt->job;
    grant_revoke(&attempt->grant, service->loop);
    if (job)
        job->attempt = NULL;
    if (attempt->failure.status == WQ_OK)
        attempt->failure = attempt->mismatch;
    if (job && attempt->failure.status == WQ_OK &&
        results_take_rows(attempt->dones, attempt->members, &attempt->outputs, &attempt->failure) ==
            WQ_OK) {
        ending_succeed(job, attempt->id, attempt->outputs,
                       results_account(attempt->dones, attempt->members));
    } else {
        for (size_t o = 0; o < attempt->file_count; o++) {
            folder_discard(service->loop, state_incoming_path(service->folder, attempt->id, o));
            workers_forget(service, &attempt->outputs.items[o]);
        }
        data_rows_release(&attempt->outputs);
        if (job)
            retry_or_fail(job, attempt);
    }
    for (int m = 0; m < attempt->members; m++)
        message_release(&attempt->dones[m]);
    free(attempt->dones);
    free(attempt->workers);
    free(attempt);
}

static void call_off(struct attempt *attempt)
{
    json_t *head = message_head("cancel", attempt->id);
    if (attempt->failure.status == WQ_WORKER_LOST)
        json_object_set_new(head, "lost", json_true());
    for (int m = 0; m < attempt->members; m++)
        if (attempt->workers[m])
            channel_send(attempt->workers[m]->channel, json_incref(head), NULL, 0);
    json_decref(head);
}

static void settle_blame(struct attempt *attempt, enum blame blame)
{
    if (attempt->blame == BLAME_OPEN)
        attempt->blame = blame;
}

static void shun(const struct attempt *attempt, const struct worker *worker)
{
    if (attempt->blame != BLAME_OPEN || !attempt->job)
        return;
    uint64_t *shunned = attempt->job->ticket.shunned;
    shunned[1] = shunned[0];
    shunned[0] = worker->seat.name;
}

/* The worker, or its executor, is itself gone. That explains whatever vague thing its peers made of
 * it. */
static void note_death(struct attempt *attempt, const struct worker *worker,
                       const struct error *death, enum blame blame)
{
    enum status so_far = attempt->failure.status;
    if (attempt->blame == BLAME_OPEN && (so_far == WQ_WORKER_LOST || so_far == WQ_INTERNAL))
        attempt->failure = *death;
    shun(attempt, worker);
    settle_blame(attempt, blame);
}

/* The first failure is the cause and the rest are its echoes. But a member that fails takes its
 * executor down with it, and a peer's report of that loss can overtake its own. */
static void note_failure(struct attempt *attempt, const struct error *failure)
{
    bool first = attempt->failure.status == WQ_OK;
    bool vague = failure->status == WQ_WORKER_LOST || failure->status == WQ_CANCELLED ||
                 failure->status == WQ_INTERNAL;
    if (first || (attempt->failure.status == WQ_WORKER_LOST && !vague))
        attempt->failure = *failure;
    if (first)
        call_off(attempt);
    grant_revoke(&attempt->grant, attempt->service->loop);
}

/* The worker's duty at `index` is over. Its `done`, if it sent one, is already kept. */
static void finish_duty(struct worker *worker, int index, const struct error *failure)
{
    struct duty duty = worker->seat.duties[index];
    uint64_t now_ns = clock_steady_ns();
    seat_remove_duty(&worker->seat, index, 1e-9 * (double)now_ns);
    duty.attempt->workers[duty.member] = NULL;
    if (failure)
        note_failure(duty.attempt, failure);
    if (--duty.attempt->unfinished == 0)
        conclude(duty.attempt);
    metrics_count_busy(worker->source, 1e-9 * (double)(now_ns - worker->busy_since_ns));
    worker->busy_since_ns = now_ns;
}

/* A job that lined up may have begun well before we knew. The worker's clock says when, and is
 * believed as far as ours allows. */
static void correct_start(const struct attempt *attempt, const struct message *done)
{
    int64_t began_us = json_integer_at(done->head, "began_us");
    if (attempt->job && attempt->lined_up && began_us && began_us < attempt->job->record.started_us)
        attempt->job->record.started_us = began_us > attempt->sent_us ? began_us : attempt->sent_us;
}

/* Whether the member's `done` is a reason to stop the others, which `failure` then gives. */
static bool read_failure(const struct worker *worker, const struct duty *duty, const json_t *done,
                         struct error *failure)
{
    struct attempt *attempt = duty->attempt;
    if (!json_member(done, "error"))
        return false;
    error_from_json(json_member(done, "error"), failure);
    if (json_member(done, "died")) {
        struct error cause = *failure;
        error_set(failure, cause.status, "%s, in worker %s on %s", cause.message,
                  json_text_at(worker->identity, "id"), worker->source.host);
        note_death(attempt, worker, failure, BLAME_CHARGED);
    } else if (failure->status == WQ_WORKER_LOST && attempt->grant) {
        shun(attempt, worker); /* Its link works, but its transfers may not. */
    } else if (failure->status == WQ_TIMEOUT && attempt->quota_s > 0) {
        error_set(failure, WQ_TIMEOUT,
                  "the job was still running after %g s, which on %d GPU%s is all of its user's "
                  "quota of %.10g GPU-seconds a day",
                  attempt->quota_s / attempt->members, attempt->members,
                  attempt->members > 1 ? "s" : "", attempt->quota_s);
    }
    if (failure->status != WQ_CHECK_FAILED)
        return true;
    /* The first member has the verdicts of all. */
    if (duty->member == 0 || attempt->mismatch.status == WQ_OK)
        attempt->mismatch = *failure;
    return false;
}

static void hear_done(struct worker *worker, int index, const struct message *message)
{
    struct duty *duty = &worker->seat.duties[index];
    struct message *done = &duty->attempt->dones[duty->member];
    *done = message_copy(message);
    begin(&worker->seat, index, false);
    correct_start(duty->attempt, done);
    metrics_count_figures(&worker->service->metrics, worker->source, figures_of(done));
    struct error failure;
    bool failed = read_failure(worker, duty, message->head, &failure);
    finish_duty(worker, index, failed ? &failure : NULL);
    begin_first(&worker->seat);
}

/* No collective begins until every member has its memory. */
static void hear_ready(struct attempt *attempt, const char *communicator)
{
    if (attempt->ready++ == 0)
        text_copy(attempt->communicator, sizeof attempt->communicator, communicator);
    else if (strcmp(attempt->communicator, communicator) != 0)
        attempt->communicator[0] = '\0';
    if (attempt->ready < attempt->members)
        return;
    if (*attempt->communicator)
        tell_members(attempt, "go", NULL, 0);
    else if (attempt->workers[0])
        channel_send(attempt->workers[0]->channel, message_head("found", attempt->id), NULL, 0);
}

void attempt_hear(struct worker *worker, const struct message *message)
{
    struct seat *seat = &worker->seat;
    const char *id = message_attempt(message);
    int index = 0;
    while (index < seat->tasks && strcmp(seat->duties[index].attempt->id, id) != 0)
        index++;
    if (index == seat->tasks)
        return;
    struct attempt *attempt = seat->duties[index].attempt;
    bool wanted = attempt->failure.status == WQ_OK;
    if (message_is(message, "done"))
        hear_done(worker, index, message);
    else if (message_is(message, "began"))
        begin(seat, index, true);
    else if (wanted && message_is(message, "ready"))
        hear_ready(attempt, json_text_at(message->head, "communicator"));
    else if (wanted && message_is(message, "token"))
        tell_members(attempt, "go", message->blob, message->blob_bytes);
}

bool attempt_is_out(const struct service *service, const char *id)
{
    for (size_t i = 0; i < service->cluster.count; i++)
        for (int d = 0; d < service->cluster.seats[i]->tasks; d++)
            if (strcmp(service->cluster.seats[i]->duties[d].attempt->id, id) == 0)
                return true;
    return false;
}

void attempt_excuse_all(struct worker *worker)
{
    for (int index = 0; index < worker->seat.tasks; index++) {
        struct attempt *attempt = worker->seat.duties[index].attempt;
        struct job *job = attempt->job;
        settle_blame(attempt, BLAME_EXCUSED);
        if (job && job->record.state == JOB_QUEUED)
            attempt_recall(job);
    }
}

/* Only the first is charged. As any of them may have been the cause, each runs alone next time. */
void attempt_lose_all(struct worker *worker, const char *reason)
{
    struct error failure;
    error_set(&failure, WQ_WORKER_LOST, "worker %s on %s was lost: %s",
              json_text_at(worker->identity, "id"), worker->source.host, reason);
    for (int index = worker->seat.tasks - 1; index >= 0; index--) {
        struct attempt *attempt = worker->seat.duties[index].attempt;
        note_death(attempt, worker, &failure, index > 0 ? BLAME_EXCUSED : BLAME_CHARGED);
        if (attempt->job && !worker->seat.draining)
            attempt->job->ticket.alone = true;
        finish_duty(worker, index, &failure);
    }
}

void attempt_abandon(struct job *job)
{
    struct attempt *attempt = job->attempt;
    struct error failure;
    error_set(&failure, WQ_CANCELLED, "the job was cancelled");
    note_failure(attempt, &failure);
    attempt->job = NULL;
    job->attempt = NULL;
    for (int m = 0; m < attempt->members; m++)
        for (int d = 0; attempt->workers[m] && d < attempt->workers[m]->seat.tasks; d++)
            if (attempt->workers[m]->seat.duties[d].attempt == attempt)
                seat_orphan_duty(&attempt->workers[m]->seat, d);
}

void attempt_recall(struct job *job)
{
    attempt_abandon(job);
    queue_push(&job->service->queue, &job->ticket);
}

void attempt_recall_all(struct service *service, const struct user *user)
{
    for (size_t i = 0; i < service->cluster.count; i++) {
        const struct seat *seat = service->cluster.seats[i];
        for (const struct duty *duty = seat->duties; duty < seat->duties + seat->tasks; duty++)
            if (duty->share == &user->share && duty_can_be_recalled(duty))
                attempt_recall(duty->attempt->job);
    }
}
