#include "server/service/dispatch.h"

#include "server/service/attempt.h"
#include "server/service/ending.h"

void dispatch_jobs(struct service *service)
{
    struct placement placement;
    enum decision decision = DECISION_NONE;
    while ((decision = schedule_next(&service->queue, &service->cluster, &placement))) {
        struct job *job = CONTAINER_OF(placement.ticket, struct job, ticket);
        if (decision == DECISION_PLACE) {
            queue_remove(&service->queue, &job->ticket);
            attempt_start(job, placement.seats);
        } else {
            attempt_abandon(job);
            queue_push(&service->queue, &job->ticket);
        }
    }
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
