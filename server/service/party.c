#include "server/service/party.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "server/service/dispatch.h"
#include "server/service/render.h"

/* One job's place in one party. */
struct waiter {
    struct waiter *next, **link; /* Among the job's. `link` is what points to this one. */
    struct party *party;
    struct job *job; /* While it is live; */
    char *text;      /* then this. */
};

struct party {
    struct asker *asker; /* It may be gone once it has its answer. */
    struct service *service;
    enum role role;
    enum party_form form;
    uv_timer_t timer;
    bool awaited;
    bool unsynced; /* Until some job ends, whose commit takes all before it to the disk. */
    struct store_call sync;
    bool jobs_are_new;
    size_t count, live;
    struct waiter waiters[];
};

struct party *party_new(struct asker *asker, size_t count, enum party_form form)
{
    struct party *party = alloc_zeroed(1, sizeof *party + count * sizeof *party->waiters);
    party->asker = asker;
    party->service = asker->service;
    party->role = asker->role;
    party->form = form;
    uv_timer_init(asker->service->loop, &party->timer);
    party->timer.data = party;
    return party;
}

void party_add(struct party *party, struct job *job)
{
    struct waiter *waiter = &party->waiters[party->count++];
    *waiter =
        (struct waiter){.next = job->waiters, .link = &job->waiters, .party = party, .job = job};
    if (waiter->next)
        waiter->next->link = &waiter->next;
    job->waiters = waiter;
    party->live++;
}

static char *text_of(const struct party *party, const struct job_record *record)
{
    return party->form == PARTY_CANCELLED ? NULL : render_job(record, party->service, party->role);
}

void party_add_ended(struct party *party, const struct job_record *record)
{
    party->waiters[party->count++].text = text_of(party, record);
}

void party_add_stored(struct party *party, const struct job_record *record)
{
    struct job *job = job_find(party->service, record->owner, record->id);
    if (job)
        party_add(party, job);
    else
        party_add_ended(party, record);
}

static void leave_job(struct waiter *waiter)
{
    *waiter->link = waiter->next;
    if (waiter->next)
        waiter->next->link = waiter->link;
    waiter->job = NULL;
    waiter->party->live--;
}

static void free_party(uv_handle_t *timer)
{
    struct party *party = timer->data;
    for (size_t i = 0; i < party->count; i++)
        free(party->waiters[i].text);
    free(party);
}

void party_disband(struct party *party, bool cancel_jobs)
{
    for (struct waiter *waiter = party->waiters; waiter < party->waiters + party->count; waiter++) {
        struct job *job = waiter->job;
        if (job)
            leave_job(waiter);
        if (job && cancel_jobs)
            dispatch_cancel(job);
    }
    if (cancel_jobs)
        dispatch_jobs(party->service);
    uv_close((uv_handle_t *)&party->timer, free_party);
}

/* A list's reply can have tens of megabytes, so it is measured first and copied once. */
static char *render_party(struct party *party)
{
    if (party->form == PARTY_CANCELLED)
        return text_format("{\"cancelled\":%zu}", party->count);
    const char *opening = party->form == PARTY_LIST ? "{\"jobs\":[" : "";
    const char *closing = party->form == PARTY_LIST ? "]}" : "";
    size_t bytes = strlen(opening) + strlen(closing) + 1;
    for (struct waiter *waiter = party->waiters; waiter < party->waiters + party->count; waiter++) {
        if (waiter->job)
            waiter->text = text_of(party, &waiter->job->record);
        bytes += strlen(waiter->text) + 1;
    }
    char *text = alloc_zeroed(1, bytes);
    char *next = stpcpy(text, opening);
    for (size_t i = 0; i < party->count; i++)
        next = stpcpy(stpcpy(next, i ? "," : ""), party->waiters[i].text);
    stpcpy(next, closing);
    return text;
}

static void answer_with(struct party *party, const struct error *failure)
{
    party->asker->answer(party->asker, failure, failure ? NULL : render_party(party));
    party_disband(party, failure && party->jobs_are_new);
}

static enum status sync_log(struct database *database, struct store_call *call, struct error *err)
{
    (void)call;
    return database_sync(database, err);
}

static void log_synced(struct store_call *call, const struct error *failure)
{
    answer_with(CONTAINER_OF(call, struct party, sync), failure);
}

static void answer(uv_timer_t *timer)
{
    struct party *party = timer->data;
    party->awaited = false;
    party->sync = (struct store_call){.run = sync_log, .done = log_synced, .lazy = true};
    if (party->unsynced)
        store_submit(&party->service->store, &party->sync);
    else
        answer_with(party, NULL);
}

void party_await(struct party *party, double seconds)
{
    party->awaited = true;
    if (seconds <= 0 || party->live == 0)
        answer(&party->timer);
    else if (isfinite(seconds))
        uv_timer_start(&party->timer, answer, (uint64_t)ceil(1e3 * seconds), 0);
}

void party_await_durably(struct party *party, double seconds, bool jobs_are_new)
{
    party->unsynced = true;
    party->jobs_are_new = jobs_are_new;
    party_await(party, seconds);
}

void party_hear_end(struct job *job)
{
    while (job->waiters) {
        struct waiter *waiter = job->waiters;
        struct party *party = waiter->party;
        waiter->text = text_of(party, &job->record);
        leave_job(waiter);
        party->unsynced = false;
        if (party->live == 0 && party->awaited)
            answer(&party->timer);
    }
}
