#include "server/service/admission.h"

#include <inttypes.h>

#include "proto/json.h"
#include "server/service/run_quota.h"

/* Jobs declare no run time, so nobody can say when some will have ended. */
enum { RETRY_AFTER_S = 5 };

enum status admission_check_paths(const struct asker *asker, struct error *err)
{
    if (asker->role == ROLE_ADMIN || asker->service->settings.users_read_paths)
        return WQ_OK;
    return FAIL(err, WQ_FORBIDDEN,
                "only admins' jobs read paths, as the daemon was started without "
                "--users-read-paths; upload the file to /v1/data");
}

/* One that names none is cut short instead. What is no timeout at all, the spec refuses. */
enum status admission_check_timeout(const struct asker *asker, const json_t *request,
                                    struct error *err)
{
    double wanted_s = json_number_at(request, "timeout_s");
    double most_s = asker->service->settings.max_timeout_s;
    if (wanted_s <= most_s)
        return WQ_OK;
    return FAIL_AT(err, "timeout_s",
                   "'timeout_s' is %.10g, and a job may run for at most %.10g s here", wanted_s,
                   most_s);
}

enum status admission_check_memory(const struct asker *asker, struct error *err)
{
    uint64_t most = asker->service->settings.max_queue_bytes;
    if (asker->user->queue_bytes <= most)
        return WQ_OK;
    return FAIL_FOR(
        RETRY_AFTER_S, err, WQ_QUOTA,
        "the jobs of '%s' that have not ended would take more than the %" PRIu64
        " bytes of memory that a user has; wait for some, or upload large inputs once to /v1/data",
        asker->owner, most);
}

enum status admission_check_quota(const struct asker *asker, size_t job_count, struct error *err)
{
    const struct user *user = asker->user;
    if (job_count > 0)
        TRY(run_quota_check(user, run_quota_now(), err));
    if (job_count == 0 || user->quota.jobs == 0 ||
        user->live_jobs + (int64_t)job_count <= user->quota.jobs)
        return WQ_OK;
    return FAIL_FOR(RETRY_AFTER_S, err, WQ_QUOTA,
                    "'%s' has %" PRId64
                    " jobs that have not ended, and %zu more would pass the quota of %" PRId64,
                    user->name, user->live_jobs, job_count, user->quota.jobs);
}
