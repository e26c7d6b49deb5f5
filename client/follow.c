#include "client/follow.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/terminal.h"
#include "proto/base.h"
#include "proto/clock.h"

/* The reply to a wait comes as soon as it is over. This only paces what is shown. */
#define TURN_S 1.0

/* A turn that takes this long is given up, and tried again like any call. */
enum { FROZEN_S = 5 };

bool job_is(const json_t *job, const char *state)
{
    return strcmp(json_text_at(job, "state"), state) == 0;
}

static double waited_s(const struct follow *follow)
{
    return 1e-9 * (double)(clock_steady_ns() - follow->began_ns);
}

static double left_s(const struct follow *follow)
{
    return follow->timeout_s < 0 ? INFINITY : fmax(0, follow->timeout_s - waited_s(follow));
}

void follow_show(const struct follow *follow, const char *what)
{
    if (follow->total > 0)
        terminal_progress((double)follow->done / (double)follow->total, "%zu of %zu, %.0f s: %s",
                          follow->done, follow->total, waited_s(follow), what);
    else
        terminal_progress(NAN, "%.0f s: %s", waited_s(follow), what);
}

static void show_job(struct follow *follow, const json_t *job)
{
    const json_t *reason = json_member(job, "reason");
    follow_show(follow, reason ? json_text_at(reason, "message") : json_text_at(job, "state"));
    if (!reason || terminal_shows_progress() || !strcmp(follow->told, json_text_at(reason, "code")))
        return;
    text_copy(follow->told, sizeof follow->told, json_text_at(reason, "code"));
    terminal_note("job %s waits: %s", json_text_at(job, "id"), json_text_at(reason, "message"));
}

static enum status take_turn(struct api *api, const struct follow *follow, char *target,
                             struct error *err)
{
    char seconds[16];
    snprintf(seconds, sizeof seconds, "%.3f", fmin(TURN_S, left_s(follow)));
    target_add(&target, "wait", seconds);
    enum status status = api_call(api, (struct call){.target = target, .limit_s = FROZEN_S}, err);
    free(target);
    return status;
}

enum status follow_job(struct api *api, struct follow *follow, const char *id, struct error *err)
{
    for (;;) {
        TRY(take_turn(api, follow, text_format("/v1/jobs/%s", id), err));
        if (!job_is(api->reply, "queued") && !job_is(api->reply, "running"))
            return WQ_OK;
        if (left_s(follow) == 0)
            return FAIL(err, WQ_WAIT_ENDED, "job %s is still %s after %g s, and goes on", id,
                        json_text_at(api->reply, "state"), follow->timeout_s);
        show_job(follow, api->reply);
    }
}

enum status follow_listing(struct api *api, struct follow *follow, const char *listing,
                           struct error *err)
{
    for (;;) {
        TRY(take_turn(api, follow, text_duplicate(listing), err));
        const json_t *counts = json_member(api->reply, "counts");
        size_t live =
            (size_t)(json_integer_at(counts, "queued") + json_integer_at(counts, "running"));
        follow->done =
            (size_t)(json_integer_at(counts, "succeeded") + json_integer_at(counts, "failed") +
                     json_integer_at(counts, "cancelled"));
        follow->total = follow->done + live;
        if (live == 0)
            return WQ_OK;
        if (left_s(follow) == 0)
            return FAIL(err, WQ_WAIT_ENDED, "%zu of %zu jobs are still live after %g s, and go on",
                        live, follow->total, follow->timeout_s);
        follow_show(follow, json_integer_at(counts, "running") ? "running" : "queued");
    }
}
