#include "server/service/draft.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/ops.h"
#include "proto/base.h"
#include "proto/json.h"
#include "server/service/admission.h"
#include "server/service/references.h"
#include "server/service/room.h"

/* Before the plan, which ends at bad content and would then hide a later path's refusal. */
static enum status examine_input(struct draft *draft, struct drafting *drafting, json_t *input,
                                 bool is_graph, struct error *err)
{
    struct reference reference = {.kind = REFERENCE_DATA};
    if (is_graph)
        TRY(reference_from_graph(input, &reference, err));
    else if (json_member(input, "path"))
        TRY(reference_from_path(input, &reference, err));
    if (reference.kind == REFERENCE_DATA)
        return WQ_OK;
    if (!reference.edges)
        TRY(error_under(admission_check_paths(drafting->asker, err), err, "path"));
    enum reach reach = reference.edges ? REACH_EDGES : REACH_PATHS;
    if (reach > drafting->reach) {
        drafting->wanted_reach = reach;
        return FAIL(err, WQ_UNAVAILABLE, "the job has an input to convert");
    }
    draft->files = draft->files ? draft->files : json_object();
    enum status status = path_inputs_bind(&drafting->paths, drafting->asker, drafting->quota_bytes,
                                          reference, draft->files, err);
    if (json_is_array(input))
        return status;
    return error_under(status, err, reference.edges ? "values" : "path");
}

static bool takes_graph(const json_t *step, const char *input)
{
    for (const struct op *const *op = op_table; *op; op++)
        if ((*op)->takes_graph && strcmp((*op)->inputs[0], input) == 0 &&
            strcmp((*op)->name, json_text_at(step, "op")) == 0)
            return true;
    return false;
}

static enum status examine_inputs(struct draft *draft, struct drafting *drafting,
                                  const json_t *step, struct error *err)
{
    const char *name = NULL;
    json_t *input = NULL;
    json_object_foreach (json_member(step, "inputs"), name, input) {
        enum status status = examine_input(draft, drafting, input, takes_graph(step, name), err);
        TRY(error_under(error_under(status, err, name), err, "inputs"));
    }
    return WQ_OK;
}

static struct job_record record_for(const struct drafting *drafting, const struct job_spec *spec)
{
    struct job_record record = {.wanted_backend = spec->backend,
                                .user_code = spec->plan.user_code,
                                .gpus = spec->gpus,
                                .priority = spec->priority,
                                .submitted_us = drafting->received_us,
                                .owner = text_duplicate(drafting->asker->owner),
                                .op = spec->op ? text_duplicate(spec->op) : NULL,
                                .labels = json_object_size(spec->labels) > 0
                                              ? json_take_text(json_incref(spec->labels))
                                              : text_duplicate("{}")};
    id_generate(record.id);
    return record;
}

static enum status plan(struct draft *draft, const struct drafting *drafting,
                        struct database *database, json_t *request, struct job_spec *spec,
                        struct error *err)
{
    struct service *service = drafting->asker->service;
    struct references references = {database, drafting->asker->scope, service, draft->files,
                                    drafting->offers};
    draft->code = references_plan(&references, request, spec, err);
    if (draft->code != WQ_OK && draft->code != WQ_BAD_INPUT && draft->code != WQ_DEPENDENCY_FAILED)
        return draft->code;
    if (draft->code == WQ_OK && drafting->terms.vet)
        TRY(drafting->terms.vet(drafting->asker, &spec->plan, err));
    struct job_record record = record_for(drafting, spec);
    record.warnings = path_inputs_warnings(draft->files);
    if (draft->code != WQ_OK) {
        record_fail(&record, err, drafting->received_us);
        plan_release(&spec->plan);
    }
    job_free(draft->job);
    free(draft->promise);
    draft->job =
        job_new(service, drafting->asker->user, &record, draft->text.bytes, draft->text.size, spec);
    draft->promise = references_promise(&spec->plan);
    draft->promised_bytes = room_promised_by(draft->job);
    return admission_check_memory(drafting->asker, err);
}

enum status draft_prepare(struct draft *draft, struct drafting *drafting, json_t *request,
                          struct error *err)
{
    const json_t *steps = json_member(request, "steps");
    TRY(admission_check_timeout(drafting->asker, request, err));
    if (drafting->attachments.count > 0)
        draft->files = json_pack("{s:O}", ATTACHMENTS_KEY, drafting->attachments.note);
    TRY(examine_inputs(draft, drafting, request, err));
    for (size_t i = 0; i < json_array_size(steps); i++) {
        enum status status = examine_inputs(draft, drafting, json_array_get(steps, i), err);
        TRY(error_under(error_under_index(status, err, i), err, "steps"));
    }
    struct job_spec spec = {0};
    enum status status = plan(draft, drafting, NULL, request, &spec, err);
    spec_release(&spec);
    draft->needs_database = status == WQ_UNAVAILABLE;
    return draft->needs_database ? WQ_OK : status;
}

void draft_copy_record(struct draft *draft)
{
    draft->job->record.seq = draft->seq;
    draft->copy = record_copy(&draft->job->record);
}

static enum status insert(struct draft *draft, const struct drafting *drafting,
                          struct database *database, const struct plan *plan, struct error *err)
{
    struct job_request request = {.body = (char *)draft->text.bytes,
                                  .body_bytes = draft->text.size,
                                  .outputs = draft->promise,
                                  .promised_bytes = draft->promised_bytes,
                                  .quota_bytes = drafting->quota_bytes,
                                  .files = draft->files ? json_take_text(json_incref(draft->files))
                                                        : NULL};
    struct job_record *record = draft->copy.seq ? &draft->copy : &draft->job->record;
    record->seq = draft->seq;
    enum status status = job_table_insert(database, record, &request, plan, err);
    free(request.files);
    return status;
}

enum status draft_store(struct draft *draft, const struct drafting *drafting,
                        struct database *database, struct error *err)
{
    struct job_spec spec = {0};
    json_t *request = NULL;
    enum status status = WQ_OK;
    if (draft->needs_database)
        status = spec_load(draft->text.bytes, draft->text.size, &request, err);
    if (request)
        status = plan(draft, drafting, database, request, &spec, err);
    if (status == WQ_OK)
        status = insert(draft, drafting, database, &spec.plan, err);
    json_decref(request);
    spec_release(&spec);
    return status;
}

void draft_release(struct draft *draft)
{
    job_free(draft->job);
    record_release(&draft->copy);
    json_decref(draft->files);
    free(draft->promise);
}
