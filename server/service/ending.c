#include "server/service/ending.h"

#include <stdlib.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "proto/log.h"
#include "proto/state.h"
#include "server/service/data.h"
#include "server/service/dependants.h"
#include "server/service/listing.h"
#include "server/service/party.h"
#include "server/service/render.h"
#include "server/store/folder.h"
#include "server/store/reserve.h"

enum { RETRY_MS = 1000 };

struct ending {
    struct store_call call;
    struct job *job;
    const char *folder;
    struct job_record record; /* As it will be. */
    enum status code;
    char attempt_id[ID_SIZE];
    struct data_rows outputs, orphans;
    uv_timer_t retry;
};

/* Without them, an end takes next to no room. */
static bool has_results(const struct ending *ending)
{
    const struct job_record *record = &ending->record;
    return ending->outputs.count > 0 || record->info || record->log || record->metrics ||
           record->trace;
}

static enum status admit_results(const struct ending *ending, struct database *database,
                                 struct error *err)
{
    uint64_t bytes = (uint64_t)job_table_changing_bytes(&ending->record);
    for (size_t o = 0; o < ending->outputs.count; o++)
        if (!data_row_has_file(&ending->outputs.items[o]))
            bytes += data_row_bytes(&ending->outputs.items[o]);
    return reserve_admit_results(database, bytes, err);
}

static enum status store_ending(struct database *database, struct store_call *call,
                                struct error *err)
{
    struct ending *ending = CONTAINER_OF(call, struct ending, call);
    if (has_results(ending))
        TRY(admit_results(ending, database, err));
    for (size_t o = 0; o < ending->outputs.count; o++) {
        char *written = state_incoming_path(ending->folder, ending->attempt_id, o);
        enum status status = folder_adopt(ending->folder, database, ending->record.owner,
                                          &ending->outputs.items[o], written, err);
        free(written);
        TRY(status);
    }
    if (ending->outputs.count > 0 && !ending->record.outputs)
        ending->record.outputs = render_outputs(&ending->outputs);
    if (ending->job->has_pins)
        TRY(data_table_let_go(database, ending->record.seq, &ending->orphans, err));
    return job_table_update(database, &ending->record, err);
}

static void set_failure(struct ending *ending, const struct error *failure)
{
    ending->code = failure->status;
    record_fail(&ending->record, failure, ending->record.finished_us);
    log_warning("job %s: failed: %s", ending->record.id, failure->message);
}

static void drop_results(struct ending *ending)
{
    uv_loop_t *loop = ending->job->service->loop;
    for (size_t o = 0; o < ending->outputs.count; o++) {
        folder_discard(loop, state_incoming_path(ending->folder, ending->attempt_id, o));
        data_discard(ending->job->service, &ending->outputs.items[o]);
    }
    data_rows_release(&ending->outputs);
    struct job_record *record = &ending->record;
    char **texts[] = {&record->outputs, &record->info, &record->log, &record->metrics,
                      &record->trace};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        free(*texts[i]);
        *texts[i] = NULL;
    }
}

static void submit(uv_timer_t *timer)
{
    struct ending *ending = timer->data;
    store_submit(&ending->job->service->store, &ending->call);
}

static void free_ending(uv_handle_t *timer)
{
    free(timer->data);
}

static void ending_stored(struct store_call *call, const struct error *failure)
{
    struct ending *ending = CONTAINER_OF(call, struct ending, call);
    struct job *job = ending->job;
    /* A job may start before its row is written, and so end though it never got one. */
    bool was_refused = failure && failure->status == WQ_NOT_FOUND && ending->outputs.count == 0;
    if (!failure || was_refused) {
        record_release(&job->record);
        job->record = ending->record;
        if (!was_refused)
            metrics_count_job(&job->service->metrics, &job->record, ending->code);
        party_hear_end(job);
        listing_hear(job);
        dependants_hear_end(job);
        data_discard_all(job->service, &ending->orphans);
        job_retire(job);
        data_rows_release(&ending->orphans);
        data_rows_release(&ending->outputs);
        uv_close((uv_handle_t *)&ending->retry, free_ending);
    } else if (has_results(ending)) {
        drop_results(ending);
        if (ending->record.state == JOB_SUCCEEDED)
            set_failure(ending, failure);
        submit(&ending->retry);
    } else {
        log_error("job %s: cannot store its end, and will try again: %s", job->record.id,
                  failure->message);
        uv_timer_start(&ending->retry, submit, RETRY_MS, 0);
    }
}

static struct ending *ending_new(struct job *job, enum job_state state)
{
    struct ending *ending = NEW(struct ending);
    *ending = (struct ending){.call = {.run = store_ending, .done = ending_stored},
                              .job = job,
                              .folder = job->service->folder,
                              .record = record_copy(&job->record)};
    ending->record.state = state;
    ending->record.finished_us = clock_wall_us();
    uv_timer_init(job->service->loop, &ending->retry);
    ending->retry.data = ending;
    job->ending = true;
    return ending;
}

void ending_cancel(struct job *job)
{
    struct ending *ending = ending_new(job, JOB_CANCELLED);
    ending->code = WQ_CANCELLED;
    submit(&ending->retry);
}

static void record_account(struct job_record *record, struct account account)
{
    record->info = account.info;
    record->log = account.log;
    record->trace = account.trace;
    if (!account.metrics)
        return;
    record->metrics =
        text_format("{\"queue_s\":%.6f,\"run_s\":%.6f,%s",
                    1e-6 * (double)(record->started_us - record->submitted_us),
                    1e-6 * (double)(record->finished_us - record->started_us), account.metrics + 1);
    free(account.metrics);
}

void ending_fail(struct job *job, const struct error *failure, struct account account)
{
    struct ending *ending = ending_new(job, JOB_FAILED);
    record_account(&ending->record, account);
    set_failure(ending, failure);
    submit(&ending->retry);
}

void ending_succeed(struct job *job, const char *attempt_id, struct data_rows outputs,
                    struct account account)
{
    struct ending *ending = ending_new(job, JOB_SUCCEEDED);
    struct job_record *record = &ending->record;
    text_copy(ending->attempt_id, sizeof ending->attempt_id, attempt_id);
    ending->outputs = outputs;
    for (size_t o = 0; o < outputs.count; o++) {
        text_copy(outputs.items[o].job_id, ID_SIZE, record->id);
        outputs.items[o].created_us = record->finished_us;
    }
    record_account(record, account);
    submit(&ending->retry);
}
