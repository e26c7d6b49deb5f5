#include "server/service/jobs.h"

#include <math.h>
#include <stdlib.h>

#include "proto/base.h"
#include "server/formats/trace.h"
#include "server/service/data.h"
#include "server/service/dispatch.h"
#include "server/service/party.h"
#include "server/service/render.h"
#include "server/store/job_removal.h"

struct inquiry {
    struct store_call call;
    struct asker *asker;
    const char *id;
    struct job_record record;
    struct data_rows gone;
    uv_work_t work;
    char *text;
};

static void inquire(struct asker *asker, const char *id, struct store_call call)
{
    struct inquiry *inquiry = NEW(struct inquiry);
    *inquiry = (struct inquiry){.call = call, .asker = asker, .id = id};
    store_submit(&asker->service->store, &inquiry->call);
}

static void inquiry_answer(struct inquiry *inquiry, const struct error *failure, char *text)
{
    inquiry->asker->answer(inquiry->asker, failure, text);
    record_release(&inquiry->record);
    data_rows_release(&inquiry->gone);
    free(inquiry);
}

static enum status fetch(struct database *database, struct store_call *call, struct error *err)
{
    struct inquiry *inquiry = CONTAINER_OF(call, struct inquiry, call);
    return job_table_get(database, inquiry->asker->scope, inquiry->id, &inquiry->record, err);
}

static void fetched(struct store_call *call, const struct error *failure)
{
    struct inquiry *inquiry = CONTAINER_OF(call, struct inquiry, call);
    inquiry_answer(
        inquiry, failure,
        failure ? NULL
                : render_job(&inquiry->record, inquiry->asker->service, inquiry->asker->role));
}

void jobs_get(struct asker *asker, const char *id, double wait_s)
{
    struct job *job = job_find(asker->service, asker->scope, id);
    if (!job) {
        inquire(asker, id, (struct store_call){.run = fetch, .done = fetched});
        return;
    }
    struct party *party = party_new(asker, 1, PARTY_ONE);
    party_add(party, job);
    party_await(party, wait_s);
}

void jobs_cancel(struct asker *asker, const char *id)
{
    struct job *job = job_find(asker->service, asker->scope, id);
    if (job)
        dispatch_cancel(job);
    dispatch_jobs(asker->service);
    jobs_get(asker, id, INFINITY);
}

static enum status forget(struct database *database, struct store_call *call, struct error *err)
{
    struct inquiry *inquiry = CONTAINER_OF(call, struct inquiry, call);
    const struct job_record *record = &inquiry->record;
    TRY(fetch(database, call, err));
    if (!record_has_ended(record))
        return FAIL(err, WQ_CONFLICT, "job %s is %s; cancel it first", record->id,
                    job_state_names[record->state]);
    data_rows_release(&inquiry->gone);
    return job_remove(database, record, &inquiry->gone, err);
}

static void forgotten(struct store_call *call, const struct error *failure)
{
    struct inquiry *inquiry = CONTAINER_OF(call, struct inquiry, call);
    if (!failure)
        data_discard_all(inquiry->asker->service, &inquiry->gone);
    inquiry_answer(inquiry, failure, failure ? NULL : render_deleted(inquiry->record.id));
}

void jobs_delete(struct asker *asker, const char *id)
{
    inquire(asker, id, (struct store_call){.run = forget, .done = forgotten, .frees = true});
}

static enum status fetch_trace(struct database *database, struct store_call *call,
                               struct error *err)
{
    struct inquiry *inquiry = CONTAINER_OF(call, struct inquiry, call);
    const struct job_record *record = &inquiry->record;
    TRY(job_table_get_traced(database, inquiry->asker->scope, inquiry->id, &inquiry->record, err));
    if (!record_has_ended(record))
        return FAIL(err, WQ_CONFLICT, "job %s has no trace until it has ended", record->id);
    if (!record->trace)
        return FAIL(err, WQ_CONFLICT, "job %s has no trace: %s", record->id,
                    record->metrics ? "it ran under a release that kept none"
                                    : "it did not run to its end");
    return WQ_OK;
}

static void render_trace(uv_work_t *work)
{
    struct inquiry *inquiry = work->data;
    const struct job_record *record = &inquiry->record;
    inquiry->text = trace_render(record->trace, record->id, record->workers);
}

static void trace_rendered(uv_work_t *work, int result)
{
    (void)result;
    struct inquiry *inquiry = work->data;
    inquiry_answer(inquiry, NULL, inquiry->text);
}

static void trace_fetched(struct store_call *call, const struct error *failure)
{
    struct inquiry *inquiry = CONTAINER_OF(call, struct inquiry, call);
    inquiry->work.data = inquiry;
    if (failure)
        inquiry_answer(inquiry, failure, NULL);
    else
        uv_queue_work(inquiry->asker->service->loop, &inquiry->work, render_trace, trace_rendered);
}

void jobs_trace(struct asker *asker, const char *id)
{
    inquire(asker, id, (struct store_call){.run = fetch_trace, .done = trace_fetched});
}
