#include "server/service/jobs.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "server/service/attempt.h"
#include "server/service/data.h"
#include "server/service/dispatch.h"
#include "server/service/render.h"

/* About one job. */
struct inquiry {
    struct store_call call;
    struct asker *asker;
    const char *id;
    struct job_record record;
    struct data_rows outputs;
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
    data_rows_release(&inquiry->outputs);
    free(inquiry);
}

static enum status fetch(struct database *database, struct store_call *call, struct error *err)
{
    struct inquiry *inquiry = CONTAINER_OF(call, struct inquiry, call);
    return job_table_get(database, inquiry->asker->owner, inquiry->id, &inquiry->record, err);
}

static void fetched(struct store_call *call, const struct error *failure)
{
    struct inquiry *inquiry = CONTAINER_OF(call, struct inquiry, call);
    inquiry_answer(inquiry, failure,
                   failure ? NULL
                           : render_job(&inquiry->record, &inquiry->asker->service->cluster));
}

void jobs_get(struct asker *asker, const char *id, double wait_s)
{
    struct job *job = job_find(asker->service, asker->owner, id);
    if (job)
        job_await(job, asker, wait_s);
    else
        inquire(asker, id, (struct store_call){.run = fetch, .done = fetched});
}

void jobs_cancel(struct asker *asker, const char *id)
{
    struct job *job = job_find(asker->service, asker->owner, id);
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
    TRY(data_table_outputs(database, record->seq, &inquiry->outputs, err));
    for (size_t o = 0; o < inquiry->outputs.count; o++)
        TRY(data_table_check_unused(database, inquiry->outputs.items[o].id, err));
    return job_table_delete(database, record->seq, err);
}

static void forgotten(struct store_call *call, const struct error *failure)
{
    struct inquiry *inquiry = CONTAINER_OF(call, struct inquiry, call);
    struct service *service = inquiry->asker->service;
    for (size_t o = 0; !failure && o < inquiry->outputs.count; o++)
        data_discard(service, &inquiry->outputs.items[o]);
    inquiry_answer(inquiry, failure, failure ? NULL : render_deleted(inquiry->record.id));
}

void jobs_delete(struct asker *asker, const char *id)
{
    inquire(asker, id, (struct store_call){.run = forget, .done = forgotten});
}

struct listing {
    struct store_call call;
    struct asker *asker;
    struct job_filter filter;
    struct page page;
    struct job_record *records;
    size_t count;
    int64_t counts[JOB_STATE_COUNT];
};

static void drop_records(struct listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        record_release(&listing->records[i]);
    free(listing->records);
    listing->records = NULL;
    listing->count = 0;
}

static enum status list(struct database *database, struct store_call *call, struct error *err)
{
    struct listing *listing = CONTAINER_OF(call, struct listing, call);
    drop_records(listing);
    /* One more shows whether there is a next page. */
    struct page page = {listing->page.before_seq, listing->page.limit + 1};
    TRY(job_table_list(database, &listing->filter, page, &listing->records, &listing->count, err));
    return job_table_count(database, &listing->filter, listing->counts, err);
}

static char *render_listing(const struct listing *listing)
{
    size_t shown = min_u64(listing->count, (uint64_t)listing->page.limit);
    struct text text;
    FILE *out = text_open(&text);
    fputs("{\"jobs\":[", out);
    for (size_t i = 0; i < shown; i++) {
        fputs(i ? "," : "", out);
        render_job_to(out, &listing->records[i], &listing->asker->service->cluster);
    }
    fputc(']', out);
    render_cursor_to(out, shown < listing->count ? listing->records[shown - 1].seq : 0);
    for (int state = 0; state < JOB_STATE_COUNT; state++)
        fprintf(out, "%s\"%s\":%" PRId64, state ? "," : ",\"counts\":{", job_state_names[state],
                listing->counts[state]);
    fputs("}}", out);
    return text_take(&text);
}

static void listed(struct store_call *call, const struct error *failure)
{
    struct listing *listing = CONTAINER_OF(call, struct listing, call);
    listing->asker->answer(listing->asker, failure, failure ? NULL : render_listing(listing));
    drop_records(listing);
    free(listing);
}

void jobs_list(struct asker *asker, const struct job_filter *filter, struct page page)
{
    struct listing *listing = NEW(struct listing);
    *listing = (struct listing){
        .call = {.run = list, .done = listed}, .asker = asker, .filter = *filter, .page = page};
    listing->filter.owner = asker->owner;
    attempt_store_starts(asker->service);
    store_submit(&asker->service->store, &listing->call);
}
