#include "server/service/listing.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "proto/base.h"
#include "server/service/attempt.h"
#include "server/service/render.h"

/* One that waits counts the changes to its matches, and looks again once there have been as many as
 * it found live. So it costs a job one comparison, however many it waits for. */
struct listing {
    struct store_call call;
    struct asker *asker;
    struct job_filter filter;
    struct page page;

    struct listing *next, **link; /* Among the service's, if it may wait. */
    uv_timer_t timer;
    bool looking; /* The store has it. */
    bool may_wait;
    int64_t changes, changes_needed;

    bool is_last_look; /* This and all below are the store's while it looks. */
    struct job_records records;
    int64_t counts[JOB_STATE_COUNT];
};

static int64_t live_matches(const struct listing *listing)
{
    return listing->counts[JOB_QUEUED] + listing->counts[JOB_RUNNING];
}

static enum status list(struct database *database, struct store_call *call, struct error *err)
{
    struct listing *listing = CONTAINER_OF(call, struct listing, call);
    TRY(job_search_count(database, &listing->filter, listing->counts, err));
    if (!listing->is_last_look && live_matches(listing) > 0)
        return WQ_OK;
    /* One more shows whether there is a next page. */
    struct page page = {listing->page.before_seq, listing->page.limit + 1};
    return job_search_list(database, &listing->filter, listing->counts, page, &listing->records,
                           err);
}

static char *render_listing(struct listing *listing)
{
    const struct service *service = listing->asker->service;
    size_t shown = min_u64(listing->records.count, (uint64_t)listing->page.limit);
    struct text text;
    FILE *out = text_open(&text);
    fputs("{\"jobs\":[", out);
    for (size_t i = 0; i < shown; i++) {
        struct job_record *record = &listing->records.items[i];
        const struct job *live =
            record->state == JOB_QUEUED ? job_find(service, record->owner, record->id) : NULL;
        if (live)
            text_copy(record->awaited, ID_SIZE, live->record.awaited);
        fputs(i ? "," : "", out);
        render_job_to(out, record, service, listing->asker->role);
    }
    fputc(']', out);
    render_cursor_to(out,
                     shown < listing->records.count ? listing->records.items[shown - 1].seq : 0);
    for (int state = 0; state < JOB_STATE_COUNT; state++)
        fprintf(out, "%s\"%s\":%" PRId64, state ? "," : ",\"counts\":{", job_state_names[state],
                listing->counts[state]);
    fputs("}}", out);
    return text_take(&text);
}

static void look(struct listing *listing)
{
    listing->looking = true;
    listing->is_last_look = !listing->may_wait;
    listing->changes = 0;
    attempt_store_starts(listing->asker->service);
    store_submit(&listing->asker->service->store, &listing->call);
}

static void look_if_due(struct listing *listing)
{
    if (!listing->looking && (!listing->may_wait || listing->changes >= listing->changes_needed))
        look(listing);
}

static void free_listing(uv_handle_t *timer)
{
    free(timer->data);
}

static void listed(struct store_call *call, const struct error *failure)
{
    struct listing *listing = CONTAINER_OF(call, struct listing, call);
    listing->looking = false;
    if (!failure && !listing->is_last_look && live_matches(listing) > 0) {
        listing->changes_needed = live_matches(listing);
        look_if_due(listing);
        return;
    }
    if (listing->link)
        *listing->link = listing->next;
    if (listing->next)
        listing->next->link = listing->link;
    listing->asker->answer(listing->asker, failure, failure ? NULL : render_listing(listing));
    job_records_release(&listing->records);
    uv_close((uv_handle_t *)&listing->timer, free_listing);
}

static void stop_waiting(uv_timer_t *timer)
{
    struct listing *listing = timer->data;
    listing->may_wait = false;
    look_if_due(listing);
}

void listing_begin(struct asker *asker, const struct job_filter *filter, struct page page,
                   double wait_s)
{
    struct service *service = asker->service;
    struct listing *listing = NEW(struct listing);
    *listing = (struct listing){.call = {.run = list, .done = listed, .lazy = true},
                                .asker = asker,
                                .filter = *filter,
                                .page = page,
                                .may_wait = wait_s > 0};
    uv_timer_init(service->loop, &listing->timer);
    listing->timer.data = listing;
    if (listing->may_wait) {
        listing->link = &service->listings;
        listing->next = service->listings;
        if (listing->next)
            listing->next->link = &listing->next;
        service->listings = listing;
        uv_timer_start(&listing->timer, stop_waiting, (uint64_t)ceil(1e3 * wait_s), 0);
    }
    look(listing);
}

void listing_hear(const struct job *job)
{
    for (struct listing *listing = job->service->listings; listing; listing = listing->next) {
        /* Without a state to match, only an end can take a job from those that are waited for. */
        if ((listing->filter.state || record_has_ended(&job->record)) &&
            job_matches(job, &listing->filter)) {
            listing->changes++;
            look_if_due(listing);
        }
    }
}
