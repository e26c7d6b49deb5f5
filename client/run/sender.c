#include "client/run/sender.h"

#include <stdlib.h>
#include <string.h>

#include "client/run/compose.h"
#include "client/terminal.h"
#include "client/upload.h"
#include "proto/base.h"

struct form {
    struct part *parts;
    size_t count;
    char **names; /* Those that were made for it. */
    size_t name_count;
    const char *title;
};

void sender_open(struct sender *sender, struct api *api)
{
    *sender = (struct sender){
        .api = api, .texts = json_object(), .uploads = json_object(), .streams = json_object()};
    sender->batch = alloc_zeroed(ID_SIZE, 1);
    id_generate(sender->batch);
}

void sender_adopt_label(struct sender *sender, const json_t *job)
{
    const char *own = json_string_value(json_member(json_member(job, "labels"), BATCH_LABEL));
    if (!own)
        return;
    free(sender->batch);
    sender->batch = text_duplicate(own);
}

enum status sender_preview(struct sender *sender, struct trial trial, json_t **job,
                           struct error *err)
{
    struct composition made = {0};
    enum status status = compose(trial, sender->texts, &made, err);
    for (size_t i = 0; i < made.attachment_count; i++)
        for (int option = 0; option < UPLOAD_OPTION_COUNT; option++)
            if (made.attachments[i].options[option])
                json_object_set_new(made.attachments[i].input, attachment_options[option],
                                    json_lossy_string(made.attachments[i].options[option]));
    *job = status == WQ_OK ? json_incref(made.job) : NULL;
    composition_release(&made);
    return status;
}

static char *upload_target(const struct attachment *file)
{
    char *target = text_duplicate("/v1/data");
    for (int option = 0; option < UPLOAD_OPTION_COUNT; option++) {
        bool is_implied = file->is_graph && strcmp(attachment_options[option], "as") == 0;
        const char *value = file->options[option];
        target_add(&target, attachment_options[option], !value && is_implied ? "graph" : value);
    }
    return target;
}

static enum status share(struct sender *sender, const struct attachment *file, struct error *err)
{
    char *target = upload_target(file);
    char *key = text_format("%s %s", target, file->path);
    enum status status = WQ_OK;
    if (!json_object_get(sender->uploads, key)) {
        status = upload_file(sender->api, file->path, target, err);
        sender->is_stuck = status != WQ_OK;
        if (status == WQ_OK)
            json_object_set_nocheck(sender->uploads, key, json_member(sender->api->reply, "id"));
    }
    json_object_clear(file->input);
    json_object_set(file->input, "data", json_object_get(sender->uploads, key));
    free(key);
    free(target);
    return status;
}

/* A second reading would find it empty, or wait for ever. */
static enum status use_up(struct sender *sender, const struct attachment *file, struct error *err)
{
    if (!file->part.is_stream)
        return WQ_OK;
    if (json_object_get(sender->streams, file->path))
        return FAIL(err, WQ_INVALID, "%.200s can be read only once; save it to a file first",
                    file->path);
    json_object_set_new_nocheck(sender->streams, file->path, json_true());
    return WQ_OK;
}

static void add_to_form(struct form *form, const struct attachment *file)
{
    *APPEND(form->parts, form->count) = file->part;
    form->title = file->path;
    for (int option = 0; option < UPLOAD_OPTION_COUNT; option++) {
        if (!file->options[option])
            continue;
        char *name = text_format("%s.%s", file->field->name, attachment_options[option]);
        *APPEND(form->names, form->name_count) = name;
        *APPEND(form->parts, form->count) = (struct part){name, .text = file->options[option]};
    }
}

/* The key lets the request be sent again if its reply is lost. */
static enum status post(struct api *api, const json_t *job, struct form *form, struct error *err)
{
    char key[ID_SIZE];
    id_generate(key);
    char *text = json_dumps(job, JSON_COMPACT);
    if (!text)
        return FAIL(err, WQ_INVALID, "a name in the job is not text in UTF-8");
    struct call call = {"POST", "/v1/jobs", .key = key, .title = form->title};
    if (form->count > 0) {
        *APPEND(form->parts, form->count) = (struct part){"job", .text = text};
        call.parts = form->parts;
        call.part_count = form->count;
    } else {
        call.json = text;
    }
    enum status status = api_call(api, call, err);
    free(text);
    return status;
}

static enum status send_trial(struct sender *sender, struct trial trial, struct composition *made,
                              struct form *form, struct error *err)
{
    TRY(compose(trial, sender->texts, made, err));
    if (trial.recipe->is_batch)
        composition_label(made, BATCH_LABEL, sender->batch);
    for (size_t i = 0; i < made->attachment_count; i++) {
        const struct attachment *file = &made->attachments[i];
        bool is_shared = trial.recipe->trial_count > 1 && !file->varies;
        TRY(is_shared ? share(sender, file, err) : use_up(sender, file, err));
        if (is_shared)
            continue;
        add_to_form(form, file);
        composition_detach(made, file);
    }
    return post(sender->api, made->job, form, err);
}

enum status sender_submit(struct sender *sender, struct trial trial, char id[ID_SIZE],
                          struct error *err)
{
    struct composition made = {0};
    struct form form = {0};
    enum status status = send_trial(sender, trial, &made, &form, err);
    text_copy(id, ID_SIZE, status == WQ_OK ? json_text_at(sender->api->reply, "id") : "");
    for (size_t i = 0; i < form.name_count; i++)
        free(form.names[i]);
    free(form.names);
    free(form.parts);
    composition_release(&made);
    return status;
}

bool sender_can_go_on(const struct sender *sender, enum status status)
{
    return api_was_refused(status) && !sender->is_stuck;
}

bool sender_cancel(struct sender *sender, const char *id)
{
    struct error err;
    enum status status = api_ask(sender->api, "POST", text_format("/v1/jobs/%s/cancel", id), &err);
    if (status != WQ_OK)
        terminal_note("job %s may go on: %s", id, err.message);
    return status == WQ_OK;
}

void sender_close(struct sender *sender, bool may_be_read)
{
    const char *key = NULL;
    json_t *id = NULL;
    json_object_foreach (sender->uploads, key, id) {
        struct error err;
        const char *text = json_string_value(id);
        if (may_be_read || api_ask(sender->api, "DELETE", text_format("/v1/data/%s", text), &err))
            terminal_note("%s stays on the daemon until `warpq delete %s`", strchr(key, ' ') + 1,
                          text);
    }
    json_decref(sender->uploads);
    json_decref(sender->streams);
    json_decref(sender->texts);
    free(sender->batch);
}
