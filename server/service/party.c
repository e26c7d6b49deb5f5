#include "server/service/party.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "server/service/dispatch.h"
#include "server/service/render.h"
#include "server/service/waits.h"

/* Thousands of waits may end together, and each reply takes the loop a tenth of a millisecond.
 * Fewer would cost more in all, since libmicrohttpd goes through all that wait in each such turn.
 */
enum { ANSWERS_A_TURN = 4 };

/* One job may have megabytes of values. Those of a list that come after so many are only named. */
#define FULL_REPLY_BYTES MIB(256)

/* Those whose wait is over. */
struct parties {
    STAILQ_HEAD(, party) due;
    uv_idle_t turn;
};

/* A job as it is answered. All who waited for its end share it. */
struct job_reply {
    size_t holders;
    char *text;
    size_t length;
};

/* One job's place in one party. */
struct waiter {
    struct waiter *next, **link; /* Among the job's. `link` is what points to this one. */
    struct party *party;
    struct job *job;         /* While it is live; */
    struct job_reply *reply; /* then this, if the party's form shows jobs. */
};

struct party {
    struct asker *asker; /* It may be gone once it has its answer. */
    struct service *service;
    enum role role;
    enum party_form form;
    uv_timer_t timer;
    struct wait wait;
    bool awaited;
    STAILQ_ENTRY(party) among_due;
    bool unsynced; /* Until some job ends, whose commit takes all before it to the disk. */
    struct store_call sync;
    bool jobs_are_new;
    size_t count, live, reply_bytes;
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

/* Takes over `text`. */
static struct job_reply *reply_new(char *text)
{
    struct job_reply *reply = NEW(struct job_reply);
    *reply = (struct job_reply){.text = text, .length = strlen(text)};
    return reply;
}

/* `*shared` is NULL, or the same job's for the same role. */
static void take_reply(struct waiter *waiter, const struct job_record *record,
                       struct job_reply **shared)
{
    struct party *party = waiter->party;
    if (party->form == PARTY_CANCELLED)
        return;
    if (party->reply_bytes >= FULL_REPLY_BYTES) {
        waiter->reply = reply_new(text_format("{\"id\":\"%s\",\"state\":\"%s\",\"abridged\":true}",
                                              record->id, job_state_names[record->state]));
    } else {
        if (!*shared)
            *shared = reply_new(render_job(record, party->service, party->role));
        waiter->reply = *shared;
    }
    waiter->reply->holders++;
    party->reply_bytes += waiter->reply->length;
}

static void release_reply(struct job_reply *reply)
{
    if (!reply || --reply->holders > 0)
        return;
    free(reply->text);
    free(reply);
}

void party_add_ended(struct party *party, const struct job_record *record)
{
    struct waiter *waiter = &party->waiters[party->count++];
    waiter->party = party;
    take_reply(waiter, record, &waiter->reply);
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
        release_reply(party->waiters[i].reply);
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
            take_reply(waiter, &waiter->job->record, &waiter->reply);
        bytes += waiter->reply->length + 1;
    }
    char *text = alloc_zeroed(1, bytes);
    char *next = stpcpy(text, opening);
    for (size_t i = 0; i < party->count; i++)
        next = stpcpy(stpcpy(next, i ? "," : ""), party->waiters[i].reply->text);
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

static void answer(struct party *party)
{
    party->sync = (struct store_call){.run = sync_log, .done = log_synced, .lazy = true};
    if (party->unsynced)
        store_submit(&party->service->store, &party->sync);
    else
        answer_with(party, NULL);
}

static void answer_some(uv_idle_t *turn)
{
    struct parties *parties = CONTAINER_OF(turn, struct parties, turn);
    for (int i = 0; i < ANSWERS_A_TURN && !STAILQ_EMPTY(&parties->due); i++) {
        struct party *party = STAILQ_FIRST(&parties->due);
        STAILQ_REMOVE_HEAD(&parties->due, among_due);
        answer(party);
    }
    if (STAILQ_EMPTY(&parties->due))
        uv_idle_stop(turn);
}

static struct parties *parties_of(struct service *service)
{
    if (!service->parties) {
        service->parties = NEW(struct parties);
        STAILQ_INIT(&service->parties->due);
        uv_idle_init(service->loop, &service->parties->turn);
    }
    return service->parties;
}

static void stop_waiting(struct wait *wait)
{
    struct party *party = CONTAINER_OF(wait, struct party, wait);
    struct parties *parties = parties_of(party->service);
    party->awaited = false;
    wait_end(party->asker);
    uv_timer_stop(&party->timer);
    STAILQ_INSERT_TAIL(&parties->due, party, among_due);
    uv_idle_start(&parties->turn, answer_some);
}

static void time_is_up(uv_timer_t *timer)
{
    stop_waiting(&CONTAINER_OF(timer, struct party, timer)->wait);
}

void party_await(struct party *party, double seconds)
{
    party->wait.cut_short = stop_waiting;
    party->awaited = seconds > 0 && party->live > 0 &&
                     (isinf(seconds) || wait_begin(party->asker, &party->wait));
    if (!party->awaited)
        answer(party);
    else if (isfinite(seconds))
        uv_timer_start(&party->timer, time_is_up, (uint64_t)ceil(1e3 * seconds), 0);
}

void party_await_durably(struct party *party, double seconds, bool jobs_are_new)
{
    party->unsynced = true;
    party->jobs_are_new = jobs_are_new;
    party_await(party, seconds);
}

void party_hear_end(struct job *job)
{
    struct job_reply *replies[ROLE_COUNT] = {0};
    while (job->waiters) {
        struct waiter *waiter = job->waiters;
        struct party *party = waiter->party;
        take_reply(waiter, &job->record, &replies[party->role]);
        leave_job(waiter);
        party->unsynced = false;
        if (party->live == 0 && party->awaited)
            stop_waiting(&party->wait);
    }
}
