/* warpq put, get, data and delete: the verbs for what the daemon stores. */
#include <stdlib.h>
#include <string.h>

#include "client/commands.h"
#include "client/download.h"
#include "client/follow.h"
#include "client/terminal.h"
#include "client/upload.h"
#include "client/verb.h"
#include "proto/base.h"

struct put {
    const char *as, *dtype, *columns;
    bool undirected;
};

static enum status put_one(struct verb *verb, void *target, const char *path, struct error *err)
{
    TRY(upload_file(&verb->api, path, target, err));
    terminal_clear();
    if (verb->as_json) {
        verb_print_reply(verb, REPORT_DATA);
        return WQ_OK;
    }
    char *content = report_content(verb->api.reply);
    terminal_note("%s: %s", path, content);
    free(content);
    puts(json_text_at(verb->api.reply, "id"));
    return WQ_OK;
}

static enum status put_files(struct verb *verb, void *options, struct error *err)
{
    const struct put *put = options;
    char *target = text_duplicate("/v1/data");
    target_add(&target, "as", !put->as && put->undirected ? "graph" : put->as);
    target_add(&target, "dtype", put->dtype);
    target_add(&target, "columns", put->columns);
    target_add(&target, "directed", put->undirected ? "false" : NULL);
    enum status status = verb_for_each(verb, target, put_one, err);
    free(target);
    return status;
}

int command_put(int argc, char **argv)
{
    struct put put = {0};
    const struct flag flags[] = {
        {"as", "array|graph", "graph reads a table as a list of edges", .text = &put.as},
        {"dtype", "TYPE", "convert an array to that type", .text = &put.dtype},
        {"columns", "A,B", "a table's columns, by name or number", .text = &put.columns},
        {"undirected", NULL, "a graph whose edges go both ways", .on = &put.undirected},
        {0},
    };
    const char *usage = "usage: warpq put FILE... [FLAGS]\n"
                        "Uploads files, or - for the standard input, and prints each one's id.";
    return verb_main((struct verb_syntax){usage, flags, 1, SIZE_MAX}, argc, argv, put_files, &put);
}

struct get {
    struct download_options download;
    const char *path, *pick;
    bool trace;
};

/* Ids are unique among jobs and data. The reply is the one that it names. */
static enum status ask_either(struct api *api, const char *method, const char *id,
                              struct error *err)
{
    TRY(verb_check_id(id, err));
    enum status status = api_ask(api, method, text_format("/v1/jobs/%s", id), err);
    if (status == WQ_NOT_FOUND)
        status = api_ask(api, method, text_format("/v1/data/%s", id), err);
    return status == WQ_NOT_FOUND ? FAIL(err, status, "there is no job or data %s", id) : status;
}

/* A viewer sees no job's outputs, and only asking for one tells that from a job that has none. */
static enum status explain_no_output(struct api *api, const char *id, struct error *err)
{
    enum status status = api_ask(api, NULL, text_format("/v1/jobs/%s/outputs/out", id), err);
    return status == WQ_FORBIDDEN ? status : FAIL(err, WQ_INVALID, "job %s kept no output", id);
}

static enum status get_output(struct verb *verb, const struct get *get, struct error *err)
{
    const json_t *job = verb->api.reply;
    const char *id = verb->words.items[0];
    const char *name = NULL;
    if (!job_is(job, "succeeded")) {
        const json_t *error = json_member(job, "error");
        return FAIL(err, WQ_CONFLICT, "job %s has no outputs, as its state is %s%s%.400s", id,
                    json_text_at(job, "state"), error ? ": " : "", json_text_at(error, "message"));
    }
    if (json_object_size(json_member(job, "outputs")) == 0)
        return explain_no_output(&verb->api, id, err);
    TRY(download_pick_output(job, get->pick, &name, err));
    return download_array(&verb->api, text_format("/v1/jobs/%s/outputs/%s", id, name),
                          &get->download, get->path, err);
}

static enum status get_one(struct verb *verb, void *options, struct error *err)
{
    struct get *get = options;
    const char *id = verb->words.items[0];
    if (verb->words.count > 1)
        get->pick = verb->words.items[1];
    if (verb->as_json && !get->download.format && download_is_printed(get->path))
        get->download.format = "json";
    TRY(ask_either(&verb->api, NULL, id, err));
    if (get->trace)
        return download_to(&verb->api, text_format("/v1/jobs/%s/trace", id), get->path, err);
    if (json_member(verb->api.reply, "state"))
        return get_output(verb, get, err);
    if (get->pick)
        return FAIL(err, WQ_INVALID, "%s is data, and only a job has outputs to pick from", id);
    if (!get->download.format && json_member(verb->api.reply, "edges") && !strchr(get->path, '.'))
        get->download.format = "csv";
    return download_array(&verb->api, text_format("/v1/data/%s/content", id), &get->download,
                          get->path, err);
}

int command_get(int argc, char **argv)
{
    struct get get = {.path = "-"};
    const struct flag flags[] = {
        {"output", "FILE", "where to write [the standard output]", .text = &get.path,
         .letter = 'o'},
        {"pick", "NAME", "which output, where the job has several", .text = &get.pick},
        DOWNLOAD_FLAGS(&get.download),
        {"trace", NULL, "the job's timeline, for Perfetto", .on = &get.trace},
        {0},
    };
    const char *usage = "usage: warpq get JOB [NAME] | DATA [-o FILE] [FLAGS]\n"
                        "Downloads a job's output, or an upload.";
    return verb_main((struct verb_syntax){usage, flags, 1, 2}, argc, argv, get_one, &get);
}

struct page {
    const char *user, *limit, *after;
};

static enum status describe_one(struct verb *verb, void *unused, const char *id, struct error *err)
{
    (void)unused;
    TRY(verb_check_id(id, err));
    TRY(api_ask(&verb->api, NULL, text_format("/v1/data/%s", id), err));
    verb_print_reply(verb, REPORT_DATA);
    return WQ_OK;
}

static enum status list_data(struct verb *verb, void *options, struct error *err)
{
    if (verb->words.count > 0)
        return verb_for_each(verb, NULL, describe_one, err);
    const struct page *page = options;
    char *target = text_duplicate("/v1/data");
    target_add(&target, "user", page->user);
    target_add(&target, "limit", page->limit);
    target_add(&target, "after", page->after);
    TRY(api_ask(&verb->api, NULL, target, err));
    verb_print_reply(verb, REPORT_DATA);
    return WQ_OK;
}

int command_data(int argc, char **argv)
{
    struct page page = {0};
    const struct flag flags[] = {
        {"user", "NAME", "that user's uploads", .text = &page.user},
        {"limit", "N", "how many to list, up to 1000 [100]", .text = &page.limit, .letter = 'n'},
        {"after", "CURSOR", "go on where the last page ended", .text = &page.after},
        {0},
    };
    const char *usage = "usage: warpq data [DATA...] [FLAGS]\n"
                        "Lists the uploads, newest first, or describes those named.";
    return verb_main((struct verb_syntax){usage, flags, 0, SIZE_MAX}, argc, argv, list_data, &page);
}

static enum status delete_one(struct verb *verb, void *unused, const char *id, struct error *err)
{
    (void)unused;
    TRY(ask_either(&verb->api, "DELETE", id, err));
    if (verb->as_json)
        fputs(verb->api.reply_text, stdout);
    return WQ_OK;
}

static enum status delete_all(struct verb *verb, void *unused, struct error *err)
{
    return verb_for_each(verb, unused, delete_one, err);
}

int command_delete(int argc, char **argv)
{
    const char *usage = "usage: warpq delete JOB|DATA... [FLAGS]\n"
                        "Removes uploads, and ended jobs with their outputs.";
    return verb_main((struct verb_syntax){usage, NULL, 1, SIZE_MAX}, argc, argv, delete_all, NULL);
}
