/* All are withdrawn at once, so that none starts. Their endings follow a slice at a time, and other
 * requests get the loop and the store in between. */
#include "server/service/cancel_all.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "server/service/barrier.h"
#include "server/service/dispatch.h"
#include "server/service/ending.h"
#include "server/service/party.h"

enum { SLICE_JOBS = 1000 };

struct cancelling {
    struct store_call call;
    struct service *service;
    struct job **jobs;
    size_t count, ended;
};

static void end_slice(struct store_call *call, const struct error *failure)
{
    (void)failure;
    struct cancelling *cancelling = CONTAINER_OF(call, struct cancelling, call);
    for (int i = 0; i < SLICE_JOBS && cancelling->ended < cancelling->count; i++)
        ending_cancel(cancelling->jobs[cancelling->ended++]);
    if (cancelling->ended < cancelling->count) {
        store_submit(&cancelling->service->store, call);
        return;
    }
    free(cancelling->jobs);
    free(cancelling);
}

void cancel_all(struct asker *asker, struct job_filter filter)
{
    size_t found = 0;
    struct cancelling *cancelling = NEW(struct cancelling);
    *cancelling = (struct cancelling){.call = barrier_call(end_slice),
                                      .service = asker->service,
                                      .jobs = job_find_all(asker->service, &filter, &found)};
    struct party *party = party_new(asker, found, PARTY_CANCELLED);
    for (size_t i = 0; i < found; i++) {
        struct job *job = cancelling->jobs[i];
        bool in_state =
            !filter.state || strcmp(filter.state, job_state_names[job->record.state]) == 0;
        if (in_state && dispatch_withdraw(job)) {
            cancelling->jobs[cancelling->count++] = job;
            party_add(party, job);
        }
    }
    end_slice(&cancelling->call, NULL);
    dispatch_jobs(asker->service);
    party_await(party, INFINITY);
}
