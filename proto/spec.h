/* A job's request, validated. This is the edge: nothing further in checks it again. */
#ifndef WARPQ_PROTO_SPEC_H
#define WARPQ_PROTO_SPEC_H

#include "proto/backend.h"
#include "proto/planner.h"

#define SPEC_MAX_BYTES (8 << 20)

struct job_spec {
    int64_t gpus;
    int64_t priority;
    double timeout_s;
    enum backend backend;
    bool profile;
    const char *op; /* NULL for a job of steps. */
    json_t *labels; /* An object of strings. */
    struct plan plan;
};

/* `spec` starts zeroed. The caller releases it, after an error too. */
enum status spec_parse(const char *text, size_t length, const struct catalogue *catalogue,
                       struct job_spec *spec, struct error *err);
void spec_release(struct job_spec *spec);

#endif
