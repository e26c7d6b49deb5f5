#include "server/service/listing.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "proto/base.h"
#include "server/service/attempt.h"
#include "server/service/render.h"
#include "server/service/waits.h"
#include "server/service/watches.h"

/* One at a time, since a look may cost the store, and then the loop, a millisecond or more. */
struct look_line {
    STAILQ_HEAD(, listing) waiting;
    bool is_looking;
};

struct listings {
    struct look_line first_looks,
        later_looks; /* So a new listing is not behind thousands that woke. */
    struct watches watches;
};

struct listing {
    struct store_call call;
    struct asker *asker;
    struct job_filter filter;
    struct page page;

    struct look_line *line;
    STAILQ_ENTRY(listing) link;
    bool may_wait;
    struct watcher watcher;
    struct wait wait;
    uv_timer_t timer;

    bool is_last_look; /* This and all below are the store's while it looks. */
    struct job_page found;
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
    return job_search_list(database, &listing->filter, listing->counts, listing->page,
                           &listing->found, err);
}

static char *render_listing(struct listing *listing)
{
    const struct service *service = listing->asker->service;
    size_t shown = listing->found.records.count;
    struct text text;
    FILE *out = text_open(&text);
    fputs("{\"jobs\":[", out);
    for (size_t i = 0; i < shown; i++) {
        struct job_record *record = &listing->found.records.items[i];
        const struct job *live =
            record->state == JOB_QUEUED ? job_find(service, record->owner, record->id) : NULL;
        if (live)
            text_copy(record->awaited, ID_SIZE, live->record.awaited);
        fputs(i ? "," : "", out);
        render_job_to(out, record, service, listing->asker->role);
    }
    fputc(']', out);
    render_cursor_to(out,
                     listing->found.has_more ? listing->found.records.items[shown - 1].seq : 0);
    for (int state = 0; state < JOB_STATE_COUNT; state++)
        fprintf(out, "%s\"%s\":%" PRId64, state ? "," : ",\"counts\":{", job_state_names[state],
                listing->counts[state]);
    fputs("}}", out);
    return text_take(&text);
}

static void advance(struct look_line *line)
{
    struct listing *listing = STAILQ_FIRST(&line->waiting);
    if (!listing || line->is_looking)
        return;
    STAILQ_REMOVE_HEAD(&line->waiting, link);
    line->is_looking = true;
    listing->is_last_look = !listing->may_wait;
    attempt_store_starts(listing->asker->service);
    if (listing->watcher.watch)
        watcher_look(&listing->watcher);
    store_submit(&listing->asker->service->store, &listing->call);
}

static void line_up(struct listing *listing, struct look_line *line)
{
    listing->line = line;
    STAILQ_INSERT_TAIL(&line->waiting, listing, link);
    advance(line);
}

static void look_again(struct watcher *watcher)
{
    struct listing *listing = CONTAINER_OF(watcher, struct listing, watcher);
    line_up(listing, &listing->asker->service->listings->later_looks);
}

static void free_listing(uv_handle_t *timer)
{
    free(timer->data);
}

static void answer(struct listing *listing, const struct error *failure)
{
    if (listing->watcher.watch)
        watcher_leave(&listing->watcher);
    wait_end(listing->asker);
    listing->asker->answer(listing->asker, failure, failure ? NULL : render_listing(listing));
    job_records_release(&listing->found.records);
    uv_close((uv_handle_t *)&listing->timer, free_listing);
}

static void listed(struct store_call *call, const struct error *failure)
{
    struct listing *listing = CONTAINER_OF(call, struct listing, call);
    listing->line->is_looking = false;
    advance(listing->line);
    if (!failure && listing->watcher.watch)
        watcher_found(&listing->watcher, live_matches(listing));
    if (failure || listing->is_last_look || live_matches(listing) == 0)
        answer(listing, failure);
    else if (listing->may_wait)
        watcher_sleep(&listing->watcher);
    else
        look_again(&listing->watcher);
}

static void stop_waiting(struct wait *wait)
{
    struct listing *listing = CONTAINER_OF(wait, struct listing, wait);
    listing->may_wait = false;
    watcher_wake(&listing->watcher);
}

static void time_is_up(uv_timer_t *timer)
{
    stop_waiting(&CONTAINER_OF(timer, struct listing, timer)->wait);
}

static struct listings *listings_of(struct service *service)
{
    if (!service->listings) {
        service->listings = NEW(struct listings);
        STAILQ_INIT(&service->listings->first_looks.waiting);
        STAILQ_INIT(&service->listings->later_looks.waiting);
    }
    return service->listings;
}

void listing_begin(struct asker *asker, const struct job_filter *filter, struct page page,
                   double wait_s)
{
    struct listings *listings = listings_of(asker->service);
    struct listing *listing = NEW(struct listing);
    *listing = (struct listing){.call = {.run = list, .done = listed, .lazy = true},
                                .asker = asker,
                                .filter = *filter,
                                .page = page,
                                .watcher = {.filter = &listing->filter, .wake = look_again},
                                .wait = {.cut_short = stop_waiting}};
    uv_timer_init(asker->service->loop, &listing->timer);
    listing->timer.data = listing;
    listing->may_wait = wait_s > 0 && wait_begin(asker, &listing->wait);
    if (listing->may_wait) {
        watcher_join(&listing->watcher, &listings->watches);
        uv_timer_start(&listing->timer, time_is_up, (uint64_t)ceil(1e3 * wait_s), 0);
    }
    line_up(listing, &listings->first_looks);
}

void listing_hear(const struct job *job)
{
    if (job->service->listings)
        watches_hear(&job->service->listings->watches, job);
}
