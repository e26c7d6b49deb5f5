#include "server/service/recover.h"

#include <stdlib.h>

#include "proto/clock.h"
#include "proto/log.h"
#include "server/service/dependants.h"
#include "server/service/references.h"
#include "server/store/data_table.h"

/* One job that no longer makes sense must not keep the daemon from starting. */
static enum status fail_job(struct service *service, struct database *database,
                            struct job_record *record, struct error *err)
{
    log_warning("job %s: cannot be recovered: %s", record->id, err->message);
    if (err->status != WQ_BAD_INPUT && err->status != WQ_DEPENDENCY_FAILED)
        err->status = WQ_INTERNAL;
    record_fail(record, err, clock_wall_us());
    metrics_count_job(&service->metrics, record, err->status);
    struct data_rows orphans = {0};
    enum status status = data_table_let_go(database, record->seq, &orphans, err);
    data_rows_release(&orphans);
    TRY(status);
    return job_table_update(database, record, err);
}

static enum status admit(struct service *service, struct database *database,
                         struct job_record *record, struct job_request *request,
                         const struct job_spec *spec, struct error *err)
{
    /* Formats before the third did not store it. */
    if (!request->outputs) {
        request->outputs = references_promise(&spec->plan);
        TRY(job_table_promise(database, record->seq, request->outputs, err));
    }
    struct job *job = job_new(service, users_get(service, record->owner), record, request->body,
                              request->body_bytes, spec);
    job_admit(job);
    dependants_queue_or_hold(job);
    return WQ_OK;
}

static enum status recover_job(struct service *service, struct database *database,
                               struct job_record *record, json_t *offers, struct error *err)
{
    if (record->state == JOB_RUNNING) {
        record_apply(record, JOB_INTERRUPTED, 0);
        TRY(job_table_update(database, record, err));
    }
    struct references references = {.database = database, .service = service, .offers = offers};
    struct job_request request = {0};
    struct job_spec spec = {0};
    enum status status = references_plan_stored(references, record->seq, &request, &spec, err);
    if (status == WQ_OK)
        status = admit(service, database, record, &request, &spec, err);
    else if (!database_is_damaged(database))
        status = fail_job(service, database, record, err);
    spec_release(&spec);
    job_request_release(&request);
    return status;
}

enum status recover_jobs(struct service *service, struct database *database, struct error *err)
{
    struct job_records records = {0};
    TRY(job_table_last_seq(database, &service->last_job_seq, err));
    TRY(database_execute(database, "BEGIN", err));
    enum status status = job_table_live(database, &records, err);
    json_t *offers = json_object(); /* A parent is settled before any child looks at it. */
    for (size_t i = 0; i < records.count && status == WQ_OK; i++)
        status = recover_job(service, database, &records.items[i], offers, err);
    json_decref(offers);
    if (records.count > 0 && status == WQ_OK)
        log_info("recovered %zu unfinished jobs", records.count);
    job_records_release(&records);
    TRY(status);
    return database_commit(database, err);
}
