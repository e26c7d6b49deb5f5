/* A job's request, validated. This is the edge: nothing further in checks it again. */
#ifndef WARPQ_PROTO_SPEC_H
#define WARPQ_PROTO_SPEC_H

#include "proto/backend.h"
#include "proto/planner.h"

#define SPEC_MAX_BYTES (8 << 20)

enum { SPEC_MAX_LABELS = 32, SPEC_MAX_LABEL_KEY_BYTES = 128, SPEC_MAX_LABEL_VALUE_BYTES = 1024 };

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

/* Those of a job's fields that hold one value. */
extern const struct param spec_settings[];

/* A job's fields in turn, and then NULL. */
const char *spec_field_name(size_t index);

/* False if a job has no such field. Lists and objects are both PARAM_OBJECT. */
bool spec_field_type(const char *name, enum param_type *type);

#define SPEC_JSON_FLAGS (JSON_DECODE_ANY | JSON_REJECT_DUPLICATES)

/* The caller releases `*request`. */
enum status spec_load(const char *text, size_t length, json_t **request, struct error *err);

/* What `spec_load` makes of the library's complaint. */
enum status spec_refuse_syntax(const json_error_t *problem, struct error *err);

/* `spec` starts zeroed. The caller releases it, after an error too. The second is the first after
 * `spec_load`. */
enum status spec_from_json(json_t *request, const struct catalogue *catalogue,
                           struct job_spec *spec, struct error *err);
enum status spec_parse(const char *text, size_t length, const struct catalogue *catalogue,
                       struct job_spec *spec, struct error *err);
void spec_release(struct job_spec *spec);

#endif
