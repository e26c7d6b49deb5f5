/* warpq jobs, show, wait and cancel: the verbs for jobs that have been submitted. */
#include <stdlib.h>
#include <unistd.h>

#include "client/commands.h"
#include "client/follow.h"
#include "client/terminal.h"
#include "client/verb.h"
#include "proto/base.h"
#include "proto/clock.h"
#include "proto/names.h"

struct choice {
    struct flag_list labels;
    const char *op, *user, *limit, *after;
    struct follow follow;
};

#define FILTER_FLAGS(choice)                                                                       \
    {"label", "KEY=VALUE", "jobs with that label; may be repeated", .list = &(choice)->labels,     \
     .letter = 'l'},                                                                               \
        {"op", "OP", "jobs of that op", .text = &(choice)->op},                                    \
    {                                                                                              \
        "user", "NAME", "that user's jobs", .text = &(choice)->user                                \
    }

static char *filtered(const char *path, const struct choice *choice)
{
    char *target = text_duplicate(path);
    for (size_t i = 0; i < choice->labels.count; i++)
        target_add(&target, "label", choice->labels.items[i]);
    target_add(&target, "op", choice->op);
    target_add(&target, "user", choice->user);
    target_add(&target, "limit", choice->limit);
    target_add(&target, "after", choice->after);
    return target;
}

static enum status check_one_way(const struct verb *verb, const struct choice *choice,
                                 struct error *err)
{
    bool has_filter = choice->labels.count > 0 || choice->op || choice->user;
    if (has_filter == (verb->words.count > 0))
        return FAIL(err, WQ_INVALID,
                    "say which jobs: either by their ids, or by --label KEY=VALUE");
    return WQ_OK;
}

static int run_with(struct verb_syntax syntax, int argc, char **argv, verb_fn run,
                    struct choice *choice)
{
    int exit_code = verb_main(syntax, argc, argv, run, choice);
    free(choice->labels.items);
    return exit_code;
}

static enum status list_jobs(struct verb *verb, void *choice, struct error *err)
{
    static const char *const states[] = {"queued", "running",   "succeeded",
                                         "failed", "cancelled", NULL};
    const char *folder = verb->api.state;
    if (folder && names_find(states, folder) >= 0 && access(folder, F_OK) != 0)
        return FAIL(err, WQ_INVALID, "--state names the daemon's folder; try `warpq jobs %s`",
                    folder);
    char *target = filtered("/v1/jobs", choice);
    target_add(&target, "state", verb->words.count ? verb->words.items[0] : NULL);
    TRY(api_ask(&verb->api, NULL, target, err));
    verb_print_reply(verb, REPORT_JOBS);
    return WQ_OK;
}

int command_jobs(int argc, char **argv)
{
    struct choice choice = {.limit = "20"};
    const struct flag flags[] = {
        FILTER_FLAGS(&choice),
        {"limit", "N", "how many to list, up to 1000 [20]", .text = &choice.limit, .letter = 'n'},
        {"after", "CURSOR", "go on where the last page ended", .text = &choice.after},
        {0},
    };
    const char *usage = "usage: warpq jobs [queued|running|succeeded|failed|cancelled] [FLAGS]\n"
                        "Lists jobs, newest first, and counts all that match.";
    return run_with((struct verb_syntax){usage, flags, 0, 1}, argc, argv, list_jobs, &choice);
}

static void print_job(struct verb *verb, const char *word)
{
    if (!verb->as_json && word != verb->words.items[0])
        fputc('\n', verb->out);
    verb_print_reply(verb, REPORT_JOB);
}

static enum status show_one(struct verb *verb, void *unused, const char *id, struct error *err)
{
    (void)unused;
    TRY(verb_check_id(id, err));
    TRY(api_ask(&verb->api, NULL, text_format("/v1/jobs/%s", id), err));
    print_job(verb, id);
    return WQ_OK;
}

static enum status show_jobs(struct verb *verb, void *unused, struct error *err)
{
    if (verb->words.count > 0)
        return verb_for_each(verb, unused, show_one, err);
    TRY(api_ask(&verb->api, NULL, text_duplicate("/v1/jobs?limit=1"), err));
    const json_t *newest = json_array_get(json_member(verb->api.reply, "jobs"), 0);
    if (!newest)
        return FAIL(err, WQ_NOT_FOUND, "there is no job yet");
    verb_print(verb, REPORT_JOB, newest);
    return WQ_OK;
}

int command_show(int argc, char **argv)
{
    const char *usage = "usage: warpq show [JOB...] [FLAGS]\n"
                        "Prints a job's state, log, kernels and advice; by default the newest's.";
    return verb_main((struct verb_syntax){usage, NULL, 0, SIZE_MAX}, argc, argv, show_jobs, NULL);
}

static enum status wait_for_one(struct verb *verb, void *follow, const char *id, struct error *err)
{
    TRY(verb_check_id(id, err));
    TRY(follow_job(&verb->api, follow, id, err));
    print_job(verb, id);
    if (!job_is(verb->api.reply, "succeeded") && verb->exit_code == EXIT_SUCCESS)
        verb->exit_code = EXIT_JOB_FAILED;
    return WQ_OK;
}

static enum status wait_for_matches(struct verb *verb, struct choice *choice, struct error *err)
{
    choice->limit = "20";
    char *listing = filtered("/v1/jobs", choice);
    enum status status = follow_listing(&verb->api, &choice->follow, listing, err);
    free(listing);
    TRY(status);
    if (choice->follow.total == 0)
        return FAIL(err, WQ_NOT_FOUND, "no job matches");
    verb_print_reply(verb, REPORT_JOBS);
    const json_t *counts = json_member(verb->api.reply, "counts");
    if ((size_t)json_integer_at(counts, "succeeded") < choice->follow.total)
        verb->exit_code = EXIT_JOB_FAILED;
    return WQ_OK;
}

static enum status wait_for_jobs(struct verb *verb, void *options, struct error *err)
{
    struct choice *choice = options;
    TRY(check_one_way(verb, choice, err));
    choice->follow.began_ns = clock_steady_ns();
    return verb->words.count > 0 ? verb_for_each(verb, &choice->follow, wait_for_one, err)
                                 : wait_for_matches(verb, choice, err);
}

int command_wait(int argc, char **argv)
{
    struct choice choice = {.follow.timeout_s = -1};
    const struct flag flags[] = {
        FILTER_FLAGS(&choice),
        {"timeout", "SECONDS", "stop waiting after this long", .seconds = &choice.follow.timeout_s,
         .takes_zero = true},
        {0},
    };
    const char *usage = "usage: warpq wait JOB... | --label KEY=VALUE [FLAGS]\n"
                        "Waits until jobs have ended, and fails unless all succeeded. Ctrl-C "
                        "leaves them be.";
    return run_with((struct verb_syntax){usage, flags, 0, SIZE_MAX}, argc, argv, wait_for_jobs,
                    &choice);
}

static enum status cancel_one(struct verb *verb, void *unused, const char *id, struct error *err)
{
    (void)unused;
    TRY(verb_check_id(id, err));
    TRY(api_ask(&verb->api, "POST", text_format("/v1/jobs/%s/cancel", id), err));
    if (verb->as_json)
        verb_print_reply(verb, REPORT_JOB);
    else if (job_is(verb->api.reply, "cancelled"))
        printf("job %s is cancelled\n", id);
    else
        printf("job %s had already %s\n", id,
               job_is(verb->api.reply, "failed") ? "failed" : "succeeded");
    return WQ_OK;
}

static enum status cancel_jobs(struct verb *verb, void *choice, struct error *err)
{
    TRY(check_one_way(verb, choice, err));
    if (verb->words.count > 0)
        return verb_for_each(verb, NULL, cancel_one, err);
    TRY(api_ask(&verb->api, "POST", filtered("/v1/jobs/cancel", choice), err));
    double count = json_number_at(verb->api.reply, "cancelled");
    if (verb->as_json)
        fputs(verb->api.reply_text, stdout);
    else
        printf("cancelled %.0f job%s\n", count, count == 1 ? "" : "s");
    return WQ_OK;
}

int command_cancel(int argc, char **argv)
{
    struct choice choice = {0};
    const struct flag flags[] = {FILTER_FLAGS(&choice), {0}};
    const char *usage = "usage: warpq cancel JOB... | --label KEY=VALUE [FLAGS]\n"
                        "Stops jobs. One that has ended stays as it is.";
    return run_with((struct verb_syntax){usage, flags, 0, SIZE_MAX}, argc, argv, cancel_jobs,
                    &choice);
}
