#include "server/service/retention.h"

#include <inttypes.h>
#include <math.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "proto/log.h"
#include "server/service/data.h"
#include "server/store/expiry.h"

enum {
    SLICE_JOBS = 128,
    MOST_SLICE_JOBS = 512,
    REST_MS = 1000,
    RETRY_MS = 10 * 1000,
    REPORT_EVERY_MS = 60 * 1000,
};

/* Some 300 years, which leaves room to add a date to it. */
#define MOST_KEEP_S 1e10

struct retention {
    struct service *service;
    struct keeping keeping;
    uv_timer_t timer;
    uint64_t rest_ms; /* Between passes. */
    bool is_passing;
    bool has_heard; /* Since the pass began. */

    struct store_call call;
    struct expiry_pass pass, advanced; /* As committed, and as the slice leaves it. */
    struct data_rows gone;
    int64_t slice_jobs;
    int64_t matched_seq; /* The jobs up to this one have been made up for. */

    int64_t expired, evicted; /* Since the last report. */
    uint64_t report_due_ms;
};

static enum status run_slice(struct database *database, struct store_call *call, struct error *err)
{
    struct retention *retention = CONTAINER_OF(call, struct retention, call);
    retention->advanced = retention->pass;
    data_rows_release(&retention->gone);
    return expiry_advance(database, retention->keeping, clock_wall_us(), retention->slice_jobs,
                          &retention->advanced, &retention->gone, err);
}

/* Slices take turns with other commits, so they must grow with those to keep up. */
static void submit_slice(struct retention *retention, int64_t jobs)
{
    int64_t behind = retention->service->last_job_seq - retention->matched_seq;
    int64_t extra = jobs == SLICE_JOBS ? (int64_t)min_u64((uint64_t)behind, MOST_SLICE_JOBS) : 0;
    retention->matched_seq += extra;
    retention->slice_jobs = jobs + extra;
    store_submit(&retention->service->store, &retention->call);
}

static void begin_pass(uv_timer_t *timer)
{
    struct retention *retention = timer->data;
    retention->is_passing = true;
    retention->has_heard = false;
    retention->pass = (struct expiry_pass){0};
    retention->matched_seq = retention->service->last_job_seq;
    submit_slice(retention, SLICE_JOBS);
}

static void pass_within(struct retention *retention, uint64_t wait_ms)
{
    uv_timer_t *timer = &retention->timer;
    if (!uv_is_active((uv_handle_t *)timer) || uv_timer_get_due_in(timer) > wait_ms)
        uv_timer_start(timer, begin_pass, wait_ms, 0);
}

static void report(struct retention *retention)
{
    uint64_t now_ms = uv_now(retention->service->loop);
    retention->expired += retention->pass.expired;
    retention->evicted += retention->pass.evicted;
    if (retention->expired + retention->evicted == 0 || now_ms < retention->report_due_ms)
        return;
    log_info("deleted %" PRId64 " ended jobs for --keep-for and %" PRId64 " for --keep-bytes",
             retention->expired, retention->evicted);
    retention->expired = retention->evicted = 0;
    retention->report_due_ms = now_ms + REPORT_EVERY_MS;
}

/* Each pass meets the jobs that live ones need again, so with many of those it rests longer. */
static void end_pass(struct retention *retention, uint64_t rest_ms)
{
    retention->is_passing = false;
    retention->rest_ms = rest_ms + (uint64_t)retention->pass.needed;
    report(retention);
    if (retention->has_heard)
        pass_within(retention, retention->rest_ms);
    if (retention->pass.due_us) {
        int64_t wait_us = retention->pass.due_us - clock_wall_us();
        uint64_t wait_ms = wait_us > 0 ? divide_up((uint64_t)wait_us, 1000) : 0;
        pass_within(retention, max_u64(wait_ms, retention->rest_ms));
    }
}

static void slice_done(struct store_call *call, const struct error *failure)
{
    struct retention *retention = CONTAINER_OF(call, struct retention, call);
    if (!failure) {
        retention->pass = retention->advanced;
        data_discard_all(retention->service, &retention->gone);
    }
    data_rows_release(&retention->gone);
    if (!failure && retention->pass.is_over) {
        end_pass(retention, REST_MS);
    } else if (!failure) {
        submit_slice(retention, SLICE_JOBS);
    } else if (failure->status == WQ_DISK_FULL && retention->slice_jobs > 1) {
        submit_slice(retention, (int64_t)min_u64((uint64_t)retention->slice_jobs, SLICE_JOBS) / 2);
    } else {
        log_error("cannot delete old jobs, and will try again: %s", failure->message);
        retention->has_heard = true;
        end_pass(retention, RETRY_MS);
    }
}

void retention_hear(struct service *service)
{
    struct retention *retention = service->retention;
    retention->has_heard = true;
    if (!retention->is_passing)
        pass_within(retention, retention->rest_ms);
}

static struct keeping keeping_given(const struct settings *settings)
{
    return (struct keeping){settings->keep_for_s < 0
                                ? -1
                                : (int64_t)ceil(1e6 * fmin(settings->keep_for_s, MOST_KEEP_S)),
                            settings->keep_bytes == KEEP_BYTES_UNSET
                                ? -1
                                : (int64_t)min_u64(settings->keep_bytes, INT64_MAX)};
}

static void announce(struct keeping keeping)
{
    char age[48] = "for ever";
    char size[64] = "";
    if (keeping.for_us)
        snprintf(age, sizeof age, "for %.15g s", (double)keeping.for_us / 1e6);
    if (keeping.bytes)
        snprintf(size, sizeof size, ", or until over %" PRId64 " bytes are stored", keeping.bytes);
    log_info("keeping ended jobs %s%s", age, size);
}

enum status retention_start(struct service *service, struct database *database, struct error *err)
{
    struct keeping keeping = keeping_given(&service->settings);
    TRY(expiry_settle(database, &keeping, err));
    announce(keeping);
    service->keep_for_us = keeping.for_us;
    struct retention *retention = service->retention = NEW(struct retention);
    *retention = (struct retention){.service = service,
                                    .keeping = keeping,
                                    .rest_ms = REST_MS,
                                    .call = {.run = run_slice, .done = slice_done, .frees = true}};
    uv_timer_init(service->loop, &retention->timer);
    retention->timer.data = retention;
    pass_within(retention, 0);
    return WQ_OK;
}
