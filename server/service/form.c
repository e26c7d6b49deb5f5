#include "server/service/form.h"

#include <inttypes.h>
#include <stdlib.h>

#include "proto/base.h"
#include "proto/json.h"
#include "server/formats/warnings.h"
#include "server/service/form_job.h"

struct form {
    struct spool_reader reader;
    struct asker *asker;
    struct submit_terms terms;
    struct form_job job;
    struct attachments attachments; /* It has its files only once they are out of the spool. */
};

/* Not `json_take_text`, which would round the user's numbers. */
static char *dump(const json_t *request, size_t flags)
{
    char *text = json_dumps(request, JSON_COMPACT | JSON_ENCODE_ANY | flags);
    if (!text)
        abort(); /* Out of memory. */
    return text;
}

/* The hash of the job, with each file's own hash in its place. */
static enum status take_fingerprint(struct form *form, struct fields fields, struct error *err)
{
    for (size_t i = 0; i < fields.count; i++) {
        uint64_t hash = 0;
        if (!form->job.inputs[i].json)
            continue;
        TRY(incoming_hash(fields.items[i].file, &hash, err));
        json_object_set_new(form->job.inputs[i].json, "data", json_sprintf("%" PRIx64, hash));
    }
    char *text = dump(form->job.request, JSON_SORT_KEYS);
    json_object_set_new(form->attachments.note, "fingerprint",
                        json_sprintf("%" PRIx64, hash_text(text)));
    free(text);
    return WQ_OK;
}

static enum status import_input(struct form *form, const struct field *field,
                                const struct form_input *input, struct error *err)
{
    if (incoming_import(field->file, err) != WQ_OK) {
        struct error cause = *err;
        error_set(err, cause.status, "%.64s: %.440s", field->name, cause.message);
        text_copy(err->field, sizeof err->field, input->pointer);
        return error_status(err);
    }
    json_object_set_new(input->json, "data", json_string(field->file->row.id));
    json_t *warnings = json_loads(field->file->row.warnings, 0, NULL);
    warnings_add_of_file(json_member(form->attachments.note, "warnings"), field->name, warnings);
    json_decref(warnings);
    return WQ_OK;
}

static enum status read_form(struct spool_reader *reader, struct fields fields, struct error *err)
{
    struct form *form = CONTAINER_OF(reader, struct form, reader);
    TRY(form_job_build(fields, &form->job, err));
    bool has_files = false;
    for (size_t i = 0; i < fields.count; i++)
        has_files |= form->job.inputs[i].json != NULL;
    if (form->terms.key && has_files)
        TRY(take_fingerprint(form, fields, err));
    for (size_t i = 0; i < fields.count; i++)
        if (form->job.inputs[i].json)
            TRY(import_input(form, &fields.items[i], &form->job.inputs[i], err));
    form->attachments.body = dump(form->job.request, 0);
    return WQ_OK;
}

static void form_read(struct spool_reader *reader, struct fields fields,
                      const struct error *failure)
{
    struct form *form = CONTAINER_OF(reader, struct form, reader);
    struct attachments *attachments = &form->attachments;
    for (size_t i = 0; !failure && i < fields.count; i++) {
        if (!form->job.inputs[i].json)
            continue;
        attachments_add(attachments, fields.items[i].file);
        fields.items[i].file = NULL;
    }
    if (failure) {
        attachments_release(attachments, false);
        form->asker->answer(form->asker, failure, NULL);
    } else {
        submit_form(form->asker, *attachments, form->terms);
    }
    form_job_release(&form->job);
    free(form);
}

void form_submit(struct asker *asker, struct spool *spool, struct submit_terms terms)
{
    struct form *form = NEW(struct form);
    *form = (struct form){.reader = {.read = read_form, .done = form_read},
                          .asker = asker,
                          .terms = terms,
                          .attachments = {.note = json_pack("{s:[]}", "warnings")}};
    spool_finish(spool, &form->reader);
}
