#include "server/service/dispatch.h"

#include "proto/clock.h"
#include "server/service/attempt.h"
#include "server/service/ending.h"
#include "server/service/run_watch.h"

/* Shapes say nothing of a compile, a user's loop or a stalled disk. A task that is still first in
 * its line after this long is not brief, and those behind it may go elsewhere. */
enum { OVERDUE_MS = 20 };

static void weigh_overdue(uv_timer_t *timer)
{
    struct service *service = CONTAINER_OF(timer, struct service, line_watch);
    uint64_t now_ns = clock_steady_ns();
    /* When the loop is behind, so is its news: a task's end may have waited a turn to be read, and
     * its start another to be sent. Recalling jobs that have already run only adds to the load. */
    uint64_t late_ms = uv_now(service->loop) - service->line_watch_due_ms;
    double overdue_s = 1e-3 * (double)(OVERDUE_MS + 2 * late_ms);
    for (size_t i = 0; i < service->cluster.count; i++) {
        struct seat *seat = service->cluster.seats[i];
        double age_s = 1e-9 * (double)(now_ns - worker_of(seat)->busy_since_ns);
        if (age_s >= overdue_s)
            seat_note_age(seat, age_s);
    }
    dispatch_jobs(service);
}

static void watch_lines(struct service *service)
{
    uv_timer_t *timer = &service->line_watch;
    if (uv_is_active((uv_handle_t *)timer) || !schedule_needs_watch(&service->cluster))
        return;
    service->line_watch_due_ms = uv_now(service->loop) + OVERDUE_MS;
    uv_timer_start(timer, weigh_overdue, OVERDUE_MS, 0);
}

void dispatch_init(struct service *service)
{
    uv_timer_init(service->loop, &service->line_watch);
    uv_idle_init(service->loop, &service->dispatch_due);
    run_watch_init(service);
}

void dispatch_jobs(struct service *service)
{
    uv_idle_stop(&service->dispatch_due);
    schedule_advance(&service->queue, &service->cluster, 1e-9 * (double)clock_steady_ns());
    struct placement placement;
    enum decision decision = DECISION_NONE;
    while ((decision = schedule_next(&service->queue, &service->cluster, &placement))) {
        struct job *job = CONTAINER_OF(placement.ticket, struct job, ticket);
        if (decision == DECISION_PLACE) {
            queue_remove(&service->queue, &job->ticket);
            attempt_start(job, placement.seats);
        } else {
            attempt_recall(job);
        }
    }
    watch_lines(service);
}

static void dispatch_when_due(uv_idle_t *idle)
{
    dispatch_jobs(CONTAINER_OF(idle, struct service, dispatch_due));
}

void dispatch_soon(struct service *service)
{
    uv_idle_start(&service->dispatch_due, dispatch_when_due);
}

void dispatch_hear_quota(struct service *service, struct user *user)
{
    run_watch_review(service, user);
    dispatch_jobs(service);
}

bool dispatch_withdraw(struct job *job)
{
    if (job->ending)
        return false;
    job->ending = true;
    if (job->attempt)
        attempt_abandon(job);
    else if (!job->held)
        queue_remove(&job->service->queue, &job->ticket);
    return true;
}

void dispatch_cancel(struct job *job)
{
    if (dispatch_withdraw(job))
        ending_cancel(job);
}
