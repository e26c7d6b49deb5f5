#include "server/service/reason.h"

#include <inttypes.h>

#include "server/service/run_quota.h"

static void print_want_of_workers(FILE *out, const struct job_record *record,
                                  const struct cluster *cluster)
{
    struct need need =
        cluster_resolve(cluster, (struct need){record->wanted_backend, record->user_code});
    enum backend backend = need.backend;
    size_t largest = cluster_largest_gang(cluster, need);
    if (largest == 0 && cluster_largest_gang(cluster, (struct need){.backend = backend}) > 0)
        fputs("\"user_code_off\",\"message\":\"no worker for this job may compile users' code; in "
              "/v1/workers, each one's user_code_off says why",
              out);
    else if (largest == 0 && cluster_has(cluster, backend))
        fputs("\"no_workers\",\"message\":\"every worker that could run the job is draining", out);
    else if (backend == BACKEND_AUTO)
        fputs("\"no_workers\",\"message\":\"no worker is connected", out);
    else if (largest == 0)
        fprintf(out, "\"no_workers\",\"message\":\"no %s worker is connected",
                backend_names[backend]);
    else if ((int64_t)largest < record->gpus)
        fprintf(out,
                "\"pool_too_small\",\"message\":\"the job needs %" PRId64
                " gpus in one pool, and the largest %s pool has %zu",
                record->gpus, backend_names[backend], largest);
    else
        fprintf(out,
                "\"workers_busy\",\"message\":\"waiting for %" PRId64 " %s worker%s to be free",
                record->gpus, backend_names[backend], record->gpus > 1 ? "s" : "");
}

void reason_print(FILE *out, const struct job_record *record, const struct service *service)
{
    if (record->state != JOB_QUEUED) {
        fputs("null", out);
        return;
    }
    const struct user *user = users_find(service, record->owner);
    fputs("{\"code\":", out);
    if (*record->awaited) {
        fprintf(out, "\"dependency\",\"message\":\"waiting for job %s", record->awaited);
    } else if (user && user->share.paused) {
        fputs("\"quota\",\"message\":\"", out);
        run_quota_explain(out, user, run_quota_now());
    } else {
        print_want_of_workers(out, record, &service->cluster);
    }
    fputs("\"}", out);
}
