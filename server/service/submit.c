#include "server/service/submit.h"

#include <stdlib.h>

#include "kernels/ops.h"
#include "proto/base.h"
#include "proto/clock.h"
#include "proto/json.h"
#include "proto/log.h"
#include "server/service/dispatch.h"
#include "server/store/data_table.h"

struct owners_data {
    struct database *database;
    const char *owner;
};

static enum status find_data(void *context, struct reference reference, struct plan_array *array,
                             struct error *err)
{
    const char *id = reference.name;
    text_copy(array->id, sizeof array->id, id);
    const struct owners_data *data = context;
    struct data_row row = {0};
    enum status status = data_table_get(data->database, data->owner, id, &row, err);
    array->shape = row.shape;
    array->bytes = row.bytes;
    row.bytes = NULL;
    data_row_release(&row);
    return status;
}

static enum status parse(struct database *database, const char *owner, const char *request,
                         size_t request_bytes, struct job_spec *spec, struct error *err)
{
    struct owners_data data = {database, owner};
    struct catalogue catalogue = {.ops = op_table, .find = find_data, .context = &data};
    return spec_parse(request, request_bytes, &catalogue, spec, err);
}

struct submission {
    struct store_call call;
    struct asker *asker;
    const char *request;
    size_t request_bytes;
    double wait_s;
    int64_t received_us;
    struct job *job;
};

static enum status store_spec(struct database *database, struct submission *submission,
                              const struct job_spec *spec, struct error *err)
{
    struct job_record record = {.wanted_backend = spec->backend,
                                .user_code = spec->plan.user_code,
                                .gpus = spec->gpus,
                                .priority = spec->priority,
                                .submitted_us = submission->received_us,
                                .owner = text_duplicate(submission->asker->owner),
                                .op = spec->op ? text_duplicate(spec->op) : NULL,
                                .labels = json_take_text(json_incref(spec->labels))};
    id_generate(record.id);
    enum status status = job_table_insert(database, &record, submission->request,
                                          submission->request_bytes, &spec->plan, err);
    if (status == WQ_OK)
        submission->job = job_new(submission->asker->service, &record, submission->request,
                                  submission->request_bytes, spec);
    record_release(&record);
    return status;
}

/* Parsing here keeps a large request off the loop, and no input can be deleted between the check
 * and the insert. */
static enum status store_submission(struct database *database, struct store_call *call,
                                    struct error *err)
{
    struct submission *submission = CONTAINER_OF(call, struct submission, call);
    job_free(submission->job);
    submission->job = NULL;
    struct job_spec spec = {0};
    enum status status = parse(database, submission->asker->owner, submission->request,
                               submission->request_bytes, &spec, err);
    if (status == WQ_OK)
        status = store_spec(database, submission, &spec, err);
    spec_release(&spec);
    return status;
}

static enum status sync_submission(struct database *database, struct store_call *call,
                                   struct error *err)
{
    (void)call;
    return database_sync(database, err);
}

/* The job is still live: its ending, if it has one, is stored after this. */
static void submission_synced(struct store_call *call, const struct error *failure)
{
    struct submission *submission = CONTAINER_OF(call, struct submission, call);
    if (failure) {
        dispatch_cancel(submission->job);
        dispatch_jobs(submission->asker->service);
        submission->asker->answer(submission->asker, failure, NULL);
    } else {
        job_await(submission->job, submission->asker, submission->wait_s);
    }
    free(submission);
}

/* The job runs while the disk is at work, and only its 201 waits for that. */
static void submission_stored(struct store_call *call, const struct error *failure)
{
    struct submission *submission = CONTAINER_OF(call, struct submission, call);
    struct asker *asker = submission->asker;
    if (failure) {
        job_free(submission->job);
        asker->answer(asker, failure, NULL);
        free(submission);
        return;
    }
    job_admit(submission->job);
    dispatch_jobs(asker->service);
    *call = (struct store_call){.run = sync_submission, .done = submission_synced, .lazy = true};
    store_submit(&asker->service->store, call);
}

void submit_job(struct asker *asker, const char *request, size_t request_bytes, double wait_s)
{
    struct submission *submission = NEW(struct submission);
    *submission = (struct submission){
        .call = {.run = store_submission, .done = submission_stored, .lazy = true},
        .asker = asker,
        .request = request,
        .request_bytes = request_bytes,
        .wait_s = wait_s,
        .received_us = clock_wall_us()};
    store_submit(&asker->service->store, &submission->call);
}

/* One job that no longer makes sense must not keep the daemon from starting. */
static enum status fail_unreadable(struct database *database, struct job_record *record,
                                   struct error *err)
{
    log_error("job %s cannot be recovered: %s", record->id, err->message);
    err->status = WQ_INTERNAL;
    record->state = JOB_FAILED;
    record->finished_us = clock_wall_us();
    record->error = json_take_text(error_to_json(err));
    return job_table_update(database, record, err);
}

static enum status recover_job(struct service *service, struct database *database,
                               struct job_record *record, struct error *err)
{
    if (record->state == JOB_RUNNING) {
        record_apply(record, JOB_INTERRUPTED, 0);
        TRY(job_table_update(database, record, err));
    }
    char *request = NULL;
    size_t request_bytes = 0;
    struct job_spec spec = {0};
    enum status status = job_table_request(database, record->seq, &request, &request_bytes, err);
    if (status == WQ_OK &&
        parse(database, record->owner, request, request_bytes, &spec, err) == WQ_OK)
        job_admit(job_new(service, record, request, request_bytes, &spec));
    else if (status == WQ_OK)
        status = fail_unreadable(database, record, err);
    spec_release(&spec);
    free(request);
    return status;
}

enum status recover_jobs(struct service *service, struct database *database, struct error *err)
{
    struct job_record *records = NULL;
    size_t count = 0;
    enum status status = database_execute(database, "BEGIN", err);
    for (enum job_state state = JOB_QUEUED; state <= JOB_RUNNING && status == WQ_OK; state++)
        status = job_table_list(database, &(struct job_filter){.state = job_state_names[state]},
                                (struct page){INT64_MAX, INT64_MAX}, &records, &count, err);
    for (size_t i = 0; i < count; i++) {
        if (status == WQ_OK)
            status = recover_job(service, database, &records[i], err);
        record_release(&records[i]);
    }
    free(records);
    TRY(status);
    if (count > 0)
        log_info("recovered %zu unfinished jobs", count);
    return database_execute(database, "COMMIT", err);
}
