#include "server/service/submit.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "server/service/admission.h"
#include "server/service/dependants.h"
#include "server/service/dispatch.h"
#include "server/service/draft.h"
#include "server/service/party.h"
#include "server/service/repeat.h"
#include "server/service/users.h"

/* Reading a body of this size takes the loop less time than handing it to another thread. */
enum { MAX_BYTES_ON_LOOP = 4096 };

struct submission {
    struct drafting drafting;
    struct lane_work work;
    struct graph_waiter waiter;
    struct store_call call;
    const char *body;
    size_t body_bytes;
    bool is_list;

    struct draft *drafts;
    size_t count;
    int64_t reserved;        /* Of the user's `live_jobs`, while the store has it. */
    struct error unreadable; /* The body is. */
    struct error refusal;    /* Of the first job that is wrong. A repeat is not refused for it. */
    struct job_records earlier; /* If it is a repeat. */
    struct party *party;
};

static void release_drafts(struct submission *submission)
{
    for (size_t i = 0; i < submission->count; i++)
        draft_release(&submission->drafts[i]);
    free(submission->drafts);
    submission->drafts = NULL;
    submission->count = 0;
}

static void refuse(struct submission *submission, const struct error *failure)
{
    struct asker *asker = submission->drafting.asker;
    release_drafts(submission);
    path_inputs_release(&submission->drafting.paths, asker->service, false);
    attachments_release(&submission->drafting.attachments, false);
    job_records_release(&submission->earlier);
    asker->answer(asker, failure, NULL);
    free(submission);
}

static enum status under_item(enum status status, const struct submission *submission, size_t index,
                              struct error *err)
{
    if (status == WQ_OK || !submission->is_list)
        return status;
    struct error cause = *err;
    snprintf(err->message, sizeof err->message, "job %zu of the list: %.470s", index,
             cause.message);
    return error_under_index(status, err, index);
}

static void on_job(void *context, struct job_text text, json_t *request)
{
    struct submission *submission = context;
    struct draft *draft = APPEND(submission->drafts, submission->count);
    struct error err;
    draft->text = text;
    if (submission->refusal.status == WQ_OK &&
        under_item(draft_prepare(draft, &submission->drafting, request, &err), submission,
                   submission->count - 1, &err) != WQ_OK)
        submission->refusal = err;
}

static void read_body(struct submission *submission)
{
    release_drafts(submission);
    submission->refusal.status = WQ_OK;
    job_list_read(submission->body, submission->body_bytes, on_job, submission,
                  &submission->unreadable);
}

/* A file may take long to convert, so none is read on the loop, or for what may be a repeat. */
static bool awaits_files(const struct submission *submission)
{
    return submission->drafting.wanted_reach > submission->drafting.reach;
}

static void body_read(struct submission *submission);

static void read_body_and_files(struct lane_work *work)
{
    read_body(CONTAINER_OF(work, struct submission, work));
}

static void read_files(struct submission *submission);

static void graph_converted(struct graph_waiter *waiter)
{
    read_files(CONTAINER_OF(waiter, struct submission, waiter));
}

/* It waits for another's conversion on the loop, where that takes no thread from the lane. */
static void files_read(struct lane_work *work)
{
    struct submission *submission = CONTAINER_OF(work, struct submission, work);
    if (submission->drafting.paths.awaited)
        path_inputs_await(&submission->drafting.paths, &submission->waiter);
    else
        body_read(submission);
}

static void read_in_lane(struct submission *submission, enum lane_kind lane)
{
    const struct asker *asker = submission->drafting.asker;
    submission->work =
        (struct lane_work){.run = read_body_and_files, .done = files_read, .user = asker->user};
    lane_submit(&asker->service->lanes[lane], &submission->work);
}

/* Edges that the body lists never wait behind paths, whose files may be of any size. */
static void read_files(struct submission *submission)
{
    struct drafting *drafting = &submission->drafting;
    path_inputs_forget_stale(&drafting->paths);
    drafting->reach = drafting->wanted_reach;
    read_in_lane(submission, drafting->reach == REACH_PATHS
                                 ? LANE_PATHS
                                 : lane_for_bytes(submission->body_bytes));
}

static enum status store_drafts(struct database *database, struct submission *submission,
                                struct error *err)
{
    struct drafting *drafting = &submission->drafting;
    TRY(path_inputs_store(&drafting->paths, database, drafting->asker, err));
    TRY(attachments_store(&drafting->attachments, database, drafting->asker, err));
    for (size_t i = 0; i < submission->count; i++) {
        enum status status = draft_store(&submission->drafts[i], drafting, database, err);
        TRY(status_http(status) < 500 ? under_item(status, submission, i, err) : status);
        TRY(attachments_give(&drafting->attachments, database, submission->drafts[i].seq, err));
    }
    return path_inputs_prune(&drafting->paths, database, err);
}

static enum status store_submission(struct database *database, struct store_call *call,
                                    struct error *err)
{
    struct submission *submission = CONTAINER_OF(call, struct submission, call);
    struct keyed_request keyed = {submission->drafting.asker->owner, submission->drafting.terms.key,
                                  submission->is_list, submission->drafts, submission->count};
    if (submission->drafting.terms.key)
        TRY(repeat_find(database, &keyed, &submission->earlier, err));
    if (submission->earlier.count > 0 || awaits_files(submission))
        return WQ_OK;
    if (submission->refusal.status != WQ_OK) {
        *err = submission->refusal;
        return error_status(err);
    }
    struct drafting *drafting = &submission->drafting;
    TRY(path_inputs_check(&drafting->paths, database, drafting->asker, err));
    if (drafting->paths.is_stale)
        return WQ_OK;
    drafting->offers = json_object();
    enum status status = store_drafts(database, submission, err);
    json_decref(drafting->offers);
    drafting->offers = NULL;
    TRY(status);
    return submission->drafting.terms.key && submission->count > 0
               ? repeat_note(database, &keyed, err)
               : WQ_OK;
}

static void admit(struct draft *draft, struct party *party)
{
    struct job *job = draft->job;
    if (record_has_ended(&job->record)) {
        metrics_count_job(&job->service->metrics, &job->record, draft->code);
        party_add_ended(party, &job->record);
        return;
    }
    draft->job = NULL;
    job_admit(job);
    dependants_queue_or_hold(job);
    party_add(party, job);
}

static void start_jobs(struct submission *submission)
{
    struct asker *asker = submission->drafting.asker;
    submission->party =
        party_new(asker, submission->count, submission->is_list ? PARTY_LIST : PARTY_ONE);
    for (size_t i = 0; i < submission->count; i++) {
        if (submission->earlier.count > 0)
            party_add_stored(submission->party, &submission->earlier.items[i]);
        else
            admit(&submission->drafts[i], submission->party);
    }
    dispatch_jobs(asker->service);
}

static void submission_stored(struct store_call *call, const struct error *failure)
{
    struct submission *submission = CONTAINER_OF(call, struct submission, call);
    struct service *service = submission->drafting.asker->service;
    submission->drafting.asker->user->live_jobs -= submission->reserved;
    if (failure && submission->party)
        party_disband(submission->party, true);
    if (failure) {
        refuse(submission, failure);
        return;
    }
    bool repeats = submission->earlier.count > 0;
    if (!repeats && (awaits_files(submission) || submission->drafting.paths.is_stale)) {
        read_files(submission);
        return;
    }
    if (!submission->party)
        start_jobs(submission);
    party_await_durably(submission->party, submission->drafting.terms.wait_s, !repeats);
    release_drafts(submission);
    path_inputs_release(&submission->drafting.paths, service, !repeats);
    attachments_release(&submission->drafting.attachments, !repeats);
    job_records_release(&submission->earlier);
    free(submission);
}

/* Nothing in the database could be a reason to refuse it, so it can run while its row is written.
 */
static bool may_start_early(const struct submission *submission)
{
    const struct draft *draft = submission->drafts;
    return submission->count == 1 && !submission->drafting.terms.key && !draft->needs_database &&
           !submission->drafting.quota_bytes && submission->drafting.paths.copies.count == 0 &&
           !record_has_ended(&draft->job->record);
}

static void store(struct submission *submission)
{
    struct service *service = submission->drafting.asker->service;
    for (size_t i = 0; i < submission->count; i++)
        submission->drafts[i].seq = ++service->last_job_seq;
    bool early = may_start_early(submission);
    if (early)
        draft_copy_record(submission->drafts);
    submission->reserved =
        early || submission->refusal.status != WQ_OK ? 0 : (int64_t)submission->count;
    submission->drafting.asker->user->live_jobs += submission->reserved;
    store_submit(&service->store, &submission->call);
    if (early)
        start_jobs(submission);
}

static void body_read(struct submission *submission)
{
    if (submission->refusal.status == WQ_OK)
        admission_check_quota(submission->drafting.asker, submission->count, &submission->refusal);
    if (submission->unreadable.status != WQ_OK)
        refuse(submission, &submission->unreadable);
    else if (submission->drafting.terms.key || submission->refusal.status == WQ_OK)
        store(submission);
    else if (awaits_files(submission))
        read_files(submission);
    else
        refuse(submission, &submission->refusal);
}

static void submit(struct drafting drafting, const char *body, size_t body_bytes)
{
    struct submission *submission = NEW(struct submission);
    drafting.received_us = clock_wall_us();
    drafting.quota_bytes = drafting.asker->user->quota.stored_bytes;
    *submission = (struct submission){
        .drafting = drafting,
        .waiter = {.wake = graph_converted},
        .call = {.run = store_submission, .done = submission_stored, .lazy = true},
        .body = body,
        .body_bytes = body_bytes,
        .is_list = job_list_is_list(body)};
    if (submission->is_list && drafting.terms.vet) {
        error_set(&submission->refusal, WQ_INVALID,
                  "this route takes one job, not a list; send a list to /v1/jobs");
        refuse(submission, &submission->refusal);
    } else if (body_bytes > MAX_BYTES_ON_LOOP) {
        read_in_lane(submission, LANE_BODIES);
    } else {
        read_body(submission);
        body_read(submission);
    }
}

void submit_jobs(struct asker *asker, const char *body, size_t body_bytes,
                 struct submit_terms terms)
{
    submit((struct drafting){.asker = asker, .terms = terms}, body, body_bytes);
}

void submit_form(struct asker *asker, struct attachments attachments, struct submit_terms terms)
{
    submit((struct drafting){.asker = asker, .terms = terms, .attachments = attachments},
           attachments.body, strlen(attachments.body));
}
