#include "client/run/batch.h"

#include <stdlib.h>

#include "client/follow.h"
#include "client/interrupt.h"
#include "client/run/standings.h"
#include "client/terminal.h"
#include "proto/base.h"
#include "proto/cells.h"
#include "proto/clock.h"

/* Enough to keep a large pool busy, while a long batch's files do not all wait on the daemon. */
enum { MAX_IN_FLIGHT = 256 };

struct batch {
    struct api *api;
    struct sender *sender;
    const struct saver *saver;
    struct trial next;
    struct flight {
        struct trial trial;
        char id[ID_SIZE];
    } flights[MAX_IN_FLIGHT]; /* A ring, from the oldest. */
    size_t oldest, flight_count;
    struct follow follow;
    struct standings standings;
};

static struct flight *flight_at(struct batch *batch, size_t offset)
{
    return &batch->flights[(batch->oldest + offset) % MAX_IN_FLIGHT];
}

static void record(struct batch *batch, struct trial trial, const json_t *job, json_t *files,
                   const struct error *problem)
{
    standings_add(&batch->standings, trial, job, files, problem);
    batch->follow.done = batch->standings.count;
}

static void land(struct batch *batch, const json_t *job, json_t *files, const struct error *problem)
{
    record(batch, flight_at(batch, 0)->trial, job, files, problem);
    batch->oldest++;
    batch->flight_count--;
}

/* A refusal is that trial's alone, as when someone has deleted its job. */
static enum status collect_oldest(struct batch *batch, struct error *err)
{
    const struct flight *flight = flight_at(batch, 0);
    enum status status = follow_job(batch->api, &batch->follow, flight->id, err);
    if (status != WQ_OK && !api_was_refused(status))
        return status;
    json_t *job = status == WQ_OK ? json_incref(batch->api->reply) : NULL;
    json_t *files = json_array();
    if (job_is(job, "succeeded"))
        status = saver_save(batch->saver, batch->api, flight->trial, job, files, err);
    land(batch, job, files, status == WQ_OK ? NULL : err);
    json_decref(job);
    return api_was_refused(status) ? WQ_OK : status;
}

/* A quota or the disk may be full of our own jobs, and then has room once one has gone. */
static enum status submit_next(struct batch *batch, struct error *err)
{
    struct flight *flight = flight_at(batch, batch->flight_count);
    flight->trial = batch->next;
    enum status status = sender_submit(batch->sender, flight->trial, flight->id, err);
    if ((status == WQ_QUOTA || status == WQ_DISK_FULL) && batch->flight_count > 0)
        return collect_oldest(batch, err);
    if (status != WQ_OK && !sender_can_go_on(batch->sender, status))
        return status;
    batch->next.index++;
    if (status == WQ_OK)
        batch->flight_count++;
    else
        record(batch, flight->trial, NULL, NULL, err);
    return WQ_OK;
}

static enum status run_all(struct batch *batch, struct error *err)
{
    while (batch->standings.count < batch->follow.total) {
        bool may_submit =
            batch->next.index < batch->follow.total && batch->flight_count < MAX_IN_FLIGHT;
        char what[48];
        snprintf(what, sizeof what, "%zu submitted", batch->next.index);
        follow_show(&batch->follow, what);
        TRY(may_submit ? submit_next(batch, err) : collect_oldest(batch, err));
    }
    return WQ_OK;
}

/* The newest goes first, lest it take the place of one that was just stopped. A job that had
 * succeeded by then keeps its outputs on the daemon. */
static void cancel_the_rest(struct batch *batch, const struct error *why)
{
    batch->api->retry_s = 0;
    for (size_t i = batch->flight_count; i-- > 0;) {
        if (!sender_cancel(batch->sender, flight_at(batch, i)->id))
            return;
        bool lacks_files = batch->saver->pattern && job_is(batch->api->reply, "succeeded");
        record(batch, flight_at(batch, i)->trial, batch->api->reply, NULL,
               lacks_files ? why : NULL);
    }
}

static void print_standings(struct batch *batch, struct verb *verb)
{
    struct standings *standings = &batch->standings;
    terminal_clear();
    if (verb->as_json) {
        standings_print_json(standings, batch->sender->batch, verb->out);
        return;
    }
    standings_print(standings, verb->out);
    char *label = text_without_controls(text_duplicate(batch->sender->batch));
    fprintf(verb->out, "%zu of %zu succeeded in %s, labelled " BATCH_LABEL "=%s\n",
            standings->count - standings->failure_count, batch->follow.total,
            cell_of_seconds(1e-9 * (double)(clock_steady_ns() - batch->follow.began_ns)).text,
            label);
    free(label);
}

void batch_run(struct verb *verb, struct sender *sender, const struct saver *saver,
               const struct recipe *recipe)
{
    struct batch batch = {
        &verb->api, sender, saver, .next = {recipe, 0},
        .follow = {.timeout_s = -1, .began_ns = clock_steady_ns(), .total = recipe->trial_count}};
    struct error err;
    enum status status = run_all(&batch, &err);
    if (status != WQ_OK) {
        interrupt_heed();
        cancel_the_rest(&batch, &err);
    }
    if (batch.next.index > 0 || verb->as_json)
        print_standings(&batch, verb);
    if (status != WQ_OK)
        verb_complain(verb, &err);
    else if (batch.standings.failure_count > 0)
        verb->exit_code = EXIT_JOB_FAILED;
    standings_release(&batch.standings);
}
