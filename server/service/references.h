/* What a request's `data`, `job`, `path` and edges mean to the daemon. */
#ifndef WARPQ_SERVER_SERVICE_REFERENCES_H
#define WARPQ_SERVER_SERVICE_REFERENCES_H

#include "proto/spec.h"
#include "server/service/service.h"
#include "server/store/job_table.h"

struct references {
    struct database *database; /* If NULL, a plan that needs it is WQ_UNAVAILABLE. */
    const char *owner; /* NULL is anybody, as for a job that was checked at its submission. */
    const struct service *service;

    /* By `reference_key`: a binding (see proto/work.h) with any "warnings", or {"error"}. */
    const json_t *files;

    /* With a database, an object that starts empty. It keeps the outputs of the jobs that are
     * named, which may be thousands. Plans may share one while those jobs cannot change. */
    json_t *offers;
};

/* WQ_BAD_INPUT and WQ_DEPENDENCY_FAILED are the job's failure, not the request's; `spec` then has
 * its settings. It starts zeroed, and the caller releases it. */
enum status references_plan(struct references *references, json_t *request, struct job_spec *spec,
                            struct error *err);

/* The same for a job that is stored. This sets `files`. The caller releases `request`. */
enum status references_plan_stored(struct references references, int64_t seq,
                                   struct job_request *request, struct job_spec *spec,
                                   struct error *err);

/* A job's outputs as it promises them to others, to be stored with it. The caller frees it. */
char *references_promise(const struct plan *plan);

#endif
