#include "server/service/dispatch.h"

#include <stdlib.h>
#include <string.h>

#include "proto/clock.h"
#include "proto/json.h"
#include "proto/log.h"
#include "proto/state.h"
#include "server/service/ending.h"
#include "server/service/results.h"
#include "server/store/folder.h"

struct attempt {
    char id[ID_SIZE];
    struct service *service;
    struct job *job; /* NULL once it is cancelled. */
    size_t file_count;

    int members, unfinished, ready;
    struct worker **workers; /* NULL for a member that has finished. */
    struct message *dones;   /* Empty for a member that was lost. */

    char communicator[ID_SIZE]; /* The one that all members so far hold, or empty. */
    struct error failure;
    bool blameless; /* A loss is not the job's doing. */
};

static void tell_members(struct attempt *attempt, const char *type, const void *blob,
                         size_t blob_bytes)
{
    for (int m = 0; m < attempt->members; m++)
        if (attempt->workers[m])
            channel_send(attempt->workers[m]->channel, message_head(type, attempt->id), blob,
                         blob_bytes);
}

static void assign(struct attempt *attempt, int member, struct worker *worker, json_t *ranks)
{
    const struct job *job = attempt->job;
    attempt->workers[member] = worker;
    if (worker->seat.tasks == 0)
        worker->busy_since_ns = clock_steady_ns();
    worker->duties[worker->seat.tasks++] = (struct duty){attempt, member};
    worker->seat.heavy = !job->ticket.light;
    channel_send(worker->channel,
                 json_pack("{s:s, s:s, s:s, s:f, s:i, s:O, s:s*}", "type", "task", "attempt",
                           attempt->id, "job", job->record.id, "timeout_s", job->timeout_s,
                           "member", member, "ranks", ranks, "guest_of",
                           job->ticket.user_code ? job->record.owner : NULL),
                 job->work, job->work_bytes);
}

static void start_attempt(struct service *service, const struct placement *placement)
{
    struct job *job = CONTAINER_OF(placement->ticket, struct job, ticket);
    int members = job->ticket.gpus;
    struct attempt *attempt = job->attempt = NEW(struct attempt);
    *attempt = (struct attempt){.service = service,
                                .job = job,
                                .file_count = job->output_count,
                                .members = members,
                                .unfinished = members,
                                .workers = alloc_zeroed((size_t)members, sizeof(struct worker *)),
                                .dones = alloc_zeroed((size_t)members, sizeof *attempt->dones)};
    id_generate(attempt->id);
    queue_remove(&service->queue, &job->ticket);
    record_apply(&job->record, JOB_DISPATCHED, clock_wall_us());

    json_t *ranks = json_array();
    json_t *ids = json_array();
    for (int m = 0; m < members; m++) {
        json_array_append_new(ranks, json_integer(placement->seats[m]->rank));
        json_array_append(ids, json_member(worker_of(placement->seats[m])->identity, "id"));
    }
    for (int m = 0; m < members; m++)
        assign(attempt, m, worker_of(placement->seats[m]), ranks);
    json_decref(ranks);
    job->record.backend = placement->seats[0]->backend;
    job->record.workers = json_take_text(ids);
    job_save(job);
}

void dispatch_jobs(struct service *service)
{
    struct placement placement;
    while (schedule_next(&service->queue, &service->cluster, &placement))
        start_attempt(service, &placement);
}

static void retry_or_fail(struct job *job, const struct attempt *attempt)
{
    struct job_record *record = &job->record;
    if (attempt->failure.status != WQ_WORKER_LOST) {
        ending_fail(job, &attempt->failure, results_account(attempt->dones, attempt->members));
    } else if (!attempt->blameless && record->losses + 1 >= JOB_MAX_LOSSES) {
        struct error failure;
        error_set(&failure, WQ_WORKER_LOST, "the job lost a worker %d times; the last time, %s",
                  JOB_MAX_LOSSES, attempt->failure.message);
        ending_fail(job, &failure, (struct account){0});
    } else {
        log_warning("job %s goes back to the queue: %s", record->id, attempt->failure.message);
        record_apply(record, attempt->blameless ? JOB_RETURNED : JOB_LOST, 0);
        queue_push(&job->service->queue, &job->ticket);
        job_save(job);
    }
}

static bool hand_in_results(struct attempt *attempt)
{
    struct data_rows outputs = {0};
    if (results_outputs(attempt->job, attempt->dones, &outputs, &attempt->failure) != WQ_OK) {
        data_rows_release(&outputs);
        return false;
    }
    ending_succeed(attempt->job, attempt->id, outputs,
                   results_account(attempt->dones, attempt->members));
    return true;
}

static void conclude(struct attempt *attempt)
{
    struct service *service = attempt->service;
    struct job *job = attempt->job;
    if (job)
        job->attempt = NULL;
    if (!job || attempt->failure.status != WQ_OK || !hand_in_results(attempt)) {
        for (size_t o = 0; o < attempt->file_count; o++)
            folder_discard(service->loop, state_incoming_path(service->folder, attempt->id, o));
        if (job)
            retry_or_fail(job, attempt);
    }
    for (int m = 0; m < attempt->members; m++)
        message_release(&attempt->dones[m]);
    free(attempt->dones);
    free(attempt->workers);
    free(attempt);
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
        tell_members(attempt, "cancel", NULL, 0);
}

/* The worker's duty at `index` is over. Its `done`, if it sent one, is already kept. */
static void finish_duty(struct worker *worker, int index, const struct error *failure)
{
    struct duty duty = worker->duties[index];
    struct seat *seat = &worker->seat;
    seat->tasks--;
    seat->heavy = false;
    memmove(&worker->duties[index], &worker->duties[index + 1],
            (size_t)(seat->tasks - index) * sizeof duty);
    uint64_t now_ns = clock_steady_ns();
    metrics_count_busy(&worker->service->metrics, worker->source,
                       1e-9 * (double)(now_ns - worker->busy_since_ns));
    worker->busy_since_ns = now_ns;

    duty.attempt->workers[duty.member] = NULL;
    if (failure)
        note_failure(duty.attempt, failure);
    if (--duty.attempt->unfinished == 0)
        conclude(duty.attempt);
}

static void hear_done(struct worker *worker, int index, const struct message *message)
{
    const json_t *error = json_member(message->head, "error");
    struct error failure;
    if (error)
        error_from_json(error, &failure);
    worker->duties[index].attempt->dones[worker->duties[index].member] = message_copy(message);
    finish_duty(worker, index, error ? &failure : NULL);
    /* Last, so that the store is at work on the job's end meanwhile. */
    metrics_count_report(&worker->service->metrics, worker->source,
                         json_member(message->head, "report"));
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

void dispatch_hear(struct worker *worker, const struct message *message)
{
    int index = 0;
    while (index < worker->seat.tasks &&
           strcmp(worker->duties[index].attempt->id, message_attempt(message)) != 0)
        index++;
    if (index == worker->seat.tasks)
        return;
    struct attempt *attempt = worker->duties[index].attempt;
    bool wanted = attempt->failure.status == WQ_OK;
    if (message_is(message, "done"))
        hear_done(worker, index, message);
    else if (wanted && message_is(message, "ready"))
        hear_ready(attempt, json_text_at(message->head, "communicator"));
    else if (wanted && message_is(message, "token"))
        tell_members(attempt, "go", message->blob, message->blob_bytes);
}

void dispatch_lose(struct worker *worker, const char *reason)
{
    struct error failure;
    error_set(&failure, WQ_WORKER_LOST, "worker %s on %s was lost: %s",
              json_text_at(worker->identity, "id"), worker->source.host, reason);
    /* Only the first was running. The others were waiting behind it. */
    for (int index = worker->seat.tasks - 1; index >= 0; index--) {
        struct attempt *attempt = worker->duties[index].attempt;
        if (attempt->failure.status == WQ_OK)
            attempt->blameless = worker->leaving || index > 0;
        finish_duty(worker, index, &failure);
    }
}

void dispatch_cancel(struct job *job)
{
    if (job->ending)
        return;
    if (job->attempt) {
        struct error failure;
        error_set(&failure, WQ_CANCELLED, "the job was cancelled");
        note_failure(job->attempt, &failure);
        job->attempt->job = NULL;
        job->attempt = NULL;
    } else {
        queue_remove(&job->service->queue, &job->ticket);
    }
    ending_cancel(job);
    dispatch_jobs(job->service); /* It may have been reserving workers. */
}
