#include "server/service/submit.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "server/service/dependants.h"
#include "server/service/dispatch.h"
#include "server/service/draft.h"
#include "server/service/party.h"
#include "server/service/repeat.h"

/* Reading a body of this size takes the loop less time than handing it to another thread. */
enum { MAX_BYTES_ON_LOOP = 4096 };

struct submission {
    struct drafting drafting;
    uv_work_t work;
    struct store_call call;
    const char *body, *key;
    size_t body_bytes;
    bool is_list;
    double wait_s;

    struct draft *drafts;
    size_t count;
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

static void read_body(uv_work_t *work)
{
    struct submission *submission = work->data;
    release_drafts(submission);
    submission->refusal.status = WQ_OK;
    job_list_read(submission->body, submission->body_bytes, on_job, submission,
                  &submission->unreadable);
}

static enum status store_drafts(struct database *database, struct submission *submission,
                                struct error *err)
{
    struct drafting *drafting = &submission->drafting;
    TRY(path_inputs_store(&drafting->paths, database, drafting->asker, err));
    for (size_t i = 0; i < submission->count; i++) {
        enum status status = draft_store(&submission->drafts[i], drafting, database, err);
        TRY(status_http(status) < 500 ? under_item(status, submission, i, err) : status);
    }
    return path_inputs_prune(&drafting->paths, database, err);
}

static enum status store_submission(struct database *database, struct store_call *call,
                                    struct error *err)
{
    struct submission *submission = CONTAINER_OF(call, struct submission, call);
    struct keyed_request keyed = {submission->drafting.asker->owner, submission->key,
                                  submission->is_list, submission->drafts, submission->count};
    if (submission->key)
        TRY(repeat_find(database, &keyed, &submission->earlier, err));
    if (submission->earlier.count > 0)
        return WQ_OK;
    if (submission->refusal.status != WQ_OK) {
        *err = submission->refusal;
        return error_status(err);
    }
    TRY(store_drafts(database, submission, err));
    return submission->key && submission->count > 0 ? repeat_note(database, &keyed, err) : WQ_OK;
}

static enum status sync_submission(struct database *database, struct store_call *call,
                                   struct error *err)
{
    (void)call;
    return database_sync(database, err);
}

static void submission_synced(struct store_call *call, const struct error *failure)
{
    struct submission *submission = CONTAINER_OF(call, struct submission, call);
    struct asker *asker = submission->drafting.asker;
    if (failure) {
        party_disband(submission->party, submission->earlier.count > 0 ? NULL : dispatch_cancel);
        dispatch_jobs(asker->service);
        asker->answer(asker, failure, NULL);
    } else {
        party_await(submission->party, submission->wait_s);
    }
    job_records_release(&submission->earlier);
    free(submission);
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

/* The jobs run while the disk is at work, and only their 201 waits for that. */
static void submission_stored(struct store_call *call, const struct error *failure)
{
    struct submission *submission = CONTAINER_OF(call, struct submission, call);
    struct asker *asker = submission->drafting.asker;
    if (failure) {
        refuse(submission, failure);
        return;
    }
    bool repeats = submission->earlier.count > 0;
    submission->party =
        party_new(asker, submission->count, submission->is_list ? PARTY_LIST : PARTY_ONE);
    for (size_t i = 0; i < submission->count; i++) {
        if (repeats)
            party_add_stored(submission->party, &submission->earlier.items[i]);
        else
            admit(&submission->drafts[i], submission->party);
    }
    dispatch_jobs(asker->service);
    /* Not lazy, so that the database is in that mode already when the first job ends. */
    *call = (struct store_call){.run = sync_submission, .done = submission_synced};
    store_submit(&asker->service->store, call);
    release_drafts(submission);
    path_inputs_release(&submission->drafting.paths, asker->service, !repeats);
}

static void body_read(uv_work_t *work, int result)
{
    (void)result;
    struct submission *submission = work->data;
    if (submission->unreadable.status != WQ_OK)
        refuse(submission, &submission->unreadable);
    else if (submission->refusal.status != WQ_OK && !submission->key)
        refuse(submission, &submission->refusal);
    else
        store_submit(&submission->drafting.asker->service->store, &submission->call);
}

void submit_jobs(struct asker *asker, const char *body, size_t body_bytes, const char *key,
                 double wait_s)
{
    struct submission *submission = NEW(struct submission);
    *submission = (struct submission){
        .drafting = {.asker = asker, .received_us = clock_wall_us()},
        .work = {.data = submission},
        .call = {.run = store_submission, .done = submission_stored, .lazy = true},
        .body = body,
        .body_bytes = body_bytes,
        .key = key,
        .is_list = job_list_is_list(body),
        .wait_s = wait_s};
    if (body_bytes <= MAX_BYTES_ON_LOOP)
        read_body(&submission->work);
    submission->drafting.may_block =
        body_bytes > MAX_BYTES_ON_LOOP || submission->refusal.status == WQ_UNAVAILABLE;
    if (submission->drafting.may_block)
        uv_queue_work(asker->service->loop, &submission->work, read_body, body_read);
    else
        body_read(&submission->work, 0);
}
