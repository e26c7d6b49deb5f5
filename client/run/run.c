/* warpq run: from a few words to a job's report and its files. */
#include <stdlib.h>
#include <string.h>

#include "client/commands.h"
#include "client/follow.h"
#include "client/interrupt.h"
#include "client/op_help.h"
#include "client/run/batch.h"
#include "client/shell.h"
#include "client/terminal.h"
#include "kernels/ops.h"
#include "proto/base.h"
#include "proto/clock.h"
#include "proto/planner.h"

struct run {
    struct flag_list sweeps;
    const char *output;
    bool detaches, previews;
    struct saver saver;
    struct recipe recipe;
    struct sender sender;
};

static enum status preview(struct verb *verb, struct run *run, struct error *err)
{
    for (struct trial trial = {&run->recipe, 0}; trial.index < run->recipe.trial_count;
         trial.index++) {
        json_t *job = NULL;
        TRY(sender_preview(&run->sender, trial, &job, err));
        verb_print_json(verb, job);
    }
    return WQ_OK;
}

static enum status detach(struct verb *verb, struct run *run, struct error *err)
{
    if (run->recipe.is_batch)
        terminal_note("the jobs are labelled " BATCH_LABEL "=%s", run->sender.batch);
    for (struct trial trial = {&run->recipe, 0}; trial.index < run->recipe.trial_count;
         trial.index++) {
        char id[ID_SIZE];
        enum status status = sender_submit(&run->sender, trial, id, err);
        terminal_clear();
        if (status == WQ_OK && verb->as_json)
            verb_print_reply(verb, REPORT_JOB);
        else if (status == WQ_OK)
            puts(id);
        else if (!run->recipe.is_batch || !sender_can_go_on(&run->sender, status))
            return status;
        else
            verb_refuse(verb, trial_title(trial), err);
    }
    return WQ_OK;
}

/* The job has been printed, so a script's JSON is not followed by more. */
static void save(struct verb *verb, struct run *run, const char *id)
{
    json_t *job = json_incref(verb->api.reply);
    json_t *files = json_array();
    struct error err;
    enum status status =
        saver_save(&run->saver, &verb->api, (struct trial){&run->recipe, 0}, job, files, &err);
    for (size_t i = 0; i < json_array_size(files) && verb->out == stdout && !verb->as_json; i++)
        terminal_note("wrote %s", json_string_value(json_array_get(files, i)));
    if (status != WQ_OK && !interrupt_has_lost_reader()) {
        verb_complain(verb, &err);
        terminal_note("the job is kept, for `warpq get %s`", id);
    }
    json_decref(files);
    json_decref(job);
}

static enum status run_one(struct verb *verb, struct run *run, struct error *err)
{
    char id[ID_SIZE];
    TRY(sender_submit(&run->sender, (struct trial){&run->recipe, 0}, id, err));
    struct follow follow = {.timeout_s = -1, .began_ns = clock_steady_ns()};
    enum status status = follow_job(&verb->api, &follow, id, err);
    if (status == WQ_CANCELLED) {
        interrupt_heed();
        verb->api.retry_s = 0;
        if (sender_cancel(&run->sender, id))
            verb_print_reply(verb, REPORT_JOB);
        return WQ_OK;
    }
    if (status != WQ_OK) {
        terminal_note("job %s may go on; `warpq wait %s` takes it up again", id, id);
        return status;
    }
    verb_print_reply(verb, REPORT_JOB);
    if (job_is(verb->api.reply, "succeeded"))
        save(verb, run, id);
    else
        verb->exit_code = EXIT_JOB_FAILED;
    return WQ_OK;
}

/* A slip in the words would fail every trial alike, so it is told once. */
static enum status check_words(struct run *run, struct error *err)
{
    json_t *job = NULL;
    enum status status = sender_preview(&run->sender, (struct trial){&run->recipe, 0}, &job, err);
    sender_adopt_label(&run->sender, job);
    json_decref(job);
    if (status == WQ_OK || !run->recipe.is_batch)
        return status;
    struct error other;
    struct trial last = {&run->recipe, run->recipe.trial_count - 1};
    bool is_alike = sender_preview(&run->sender, last, &job, &other) != WQ_OK &&
                    strcmp(other.message, err->message) == 0;
    json_decref(job);
    return is_alike ? status : WQ_OK;
}

static enum status check_and_run(struct verb *verb, struct run *run, struct error *err)
{
    if (run->detaches && (run->saver.pattern || run->saver.forgets))
        return FAIL(err, WQ_INVALID,
                    "--detach does not wait, so it goes with neither -o nor --forget");
    TRY(recipe_read(&run->recipe, verb->words, run->sweeps, err));
    if (run->previews)
        return preview(verb, run, err);
    TRY(check_words(run, err));
    TRY(saver_prepare(&run->saver, &run->recipe, err));
    if (run->saver.pattern && download_is_printed(run->saver.pattern))
        verb->out = stderr;
    if (run->detaches)
        return detach(verb, run, err);
    if (!run->recipe.is_batch)
        return run_one(verb, run, err);
    batch_run(verb, &run->sender, &run->saver, &run->recipe);
    return WQ_OK;
}

static enum status run_jobs(struct verb *verb, void *options, struct error *err)
{
    struct run *run = options;
    sender_open(&run->sender, &verb->api);
    run->saver.pattern = run->output ? shell_expand_home(run->output) : NULL;
    enum status status = check_and_run(verb, run, err);
    free(run->saver.pattern);
    sender_close(&run->sender, run->detaches);
    recipe_release(&run->recipe);
    return status;
}

/* For `warpq run OP --help`, which a kernel's file may stand in for. */
static const struct op *op_asked_about(int argc, char **argv)
{
    const struct op *op = NULL;
    struct error ignored;
    if (argc < 3 || (strcmp(argv[argc - 1], "--help") != 0 && strcmp(argv[argc - 1], "-h") != 0))
        return NULL;
    return op_find(strstr(argv[1], ".cu") ? "cuda" : argv[1], op_table, &op, &ignored) == WQ_OK
               ? op
               : NULL;
}

#define USAGE                                                                                      \
    "usage: warpq run OP | KERNEL.cu | JOB.json [NAME=VALUE...] [-o FILE] [FLAGS]\n"               \
    "Runs a job, prints its report and writes its output. Ctrl-C cancels it.\n"                    \
    "NAME is a parameter, an input, or a job's field such as gpus, profile or labels.KEY.\n"       \
    "VALUE is a number, a word, a list such as 32,8, JSON, or @FILE.\n"                            \
    "@'PATTERN' makes a job for each file. `warpq ops` lists what each op takes."

int command_run(int argc, char **argv)
{
    const struct op *op = op_asked_about(argc, argv);
    if (op) {
        op_help_print(stdout, op);
        return EXIT_SUCCESS;
    }
    struct run run = {0};
    const struct flag flags[] = {
        {"output", "FILE", "where to write: a file, a FOLDER/, or - to print", .text = &run.output,
         .letter = 'o'},
        {"pick", "NAME", "which output, where the job has several", .text = &run.saver.pick},
        DOWNLOAD_FLAGS(&run.saver.download),
        {"sweep", "NAME=A,B,...", "a job for each value; {NAME} stands for it elsewhere",
         .list = &run.sweeps, .letter = 's'},
        {"detach", NULL, "submit, print the ids, and do not wait", .on = &run.detaches,
         .letter = 'd'},
        {"forget", NULL, "delete each job that succeeded, once its files are written",
         .on = &run.saver.forgets},
        {"dry-run", NULL, "print each job's JSON, and submit nothing", .on = &run.previews},
        {0},
    };
    int exit_code =
        verb_main((struct verb_syntax){USAGE, flags, 1, SIZE_MAX}, argc, argv, run_jobs, &run);
    free(run.sweeps.items);
    return exit_code;
}
