#include "client/verb.h"

#include <stdlib.h>
#include <string.h>

#include "client/interrupt.h"
#include "client/terminal.h"
#include "proto/base.h"
#include "proto/id.h"

static bool parse(struct verb *verb, const struct verb_syntax *syntax, int argc, char **argv)
{
    const struct flag common[] = {
        {"json", NULL, "print JSON, for scripts", .on = &verb->as_json},
        {"state", "DIR", "the daemon's state folder, in place of $WARPQ_URL",
         .text = &verb->api.state},
        {"retry", "SECONDS", "how long to try a daemon that does not answer",
         .seconds = &verb->api.retry_s, .takes_zero = true},
        {0},
    };
    struct flag flags[MAX_FLAGS];
    size_t count = 0;
    for (; syntax->flags && syntax->flags[count].name; count++)
        flags[count] = syntax->flags[count];
    memcpy(flags + count, common, sizeof common);
    bool is_parsed =
        flags_parse_words(syntax->usage, flags, argc, argv, &verb->words, &verb->exit_code);
    if (!is_parsed && verb->exit_code == EXIT_SUCCESS)
        return false;
    if (is_parsed && verb->words.count >= syntax->least_words &&
        verb->words.count <= syntax->most_words)
        return true;
    if (verb->words.count > syntax->most_words)
        terminal_note("unexpected argument '%s'", verb->words.items[syntax->most_words]);
    fprintf(stderr, "%.*s\n", (int)strcspn(syntax->usage, "\n"), syntax->usage);
    verb->exit_code = EXIT_USAGE;
    return false;
}

static void complain_of(struct verb *verb, const char *what, const struct error *err)
{
    bool is_of_step = strncmp(err->field, "/steps/", strlen("/steps/")) == 0;
    terminal_note("%s%s%s%s%s", what ? what : "", what ? ": " : "", is_of_step ? err->field : "",
                  is_of_step ? ": " : "", err->message);
    verb->exit_code = err->status == WQ_WAIT_ENDED     ? EXIT_STILL_LIVE
                      : status_http(err->status) < 500 ? EXIT_USAGE
                                                       : EXIT_TROUBLE;
}

void verb_complain(struct verb *verb, const struct error *err)
{
    complain_of(verb, NULL, err);
}

void verb_refuse(struct verb *verb, char *what, const struct error *err)
{
    complain_of(verb, what, err);
    free(what);
    if (verb->as_json)
        verb_print_json(verb, json_pack("{s:o}", "error", refusal_to_json(err)));
}

int verb_main(struct verb_syntax syntax, int argc, char **argv, verb_fn run, void *options)
{
    struct verb verb = {.api.retry_s = -1, .out = stdout};
    if (parse(&verb, &syntax, argc, argv)) {
        interrupt_catch();
        struct error err;
        enum status status = run(&verb, options, &err);
        terminal_clear();
        if (status != WQ_OK && !interrupt_has_lost_reader())
            verb_refuse(&verb, NULL, &err);
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        if (!interrupt_has_lost_reader())
            terminal_note("cannot write all of the standard output");
        verb.exit_code = EXIT_TROUBLE;
    }
    api_release(&verb.api);
    free(verb.words.items);
    interrupt_pass_on();
    return verb.exit_code;
}

void verb_print_json(struct verb *verb, json_t *value)
{
    terminal_clear();
    json_dumpf(value, verb->out, JSON_COMPACT);
    fputc('\n', verb->out);
    json_decref(value);
}

void verb_print(struct verb *verb, enum report_kind kind, const json_t *value)
{
    if (verb->as_json) {
        verb_print_json(verb, json_incref((json_t *)value));
        return;
    }
    terminal_clear();
    char *report = report_print(kind, value);
    fputs(report, verb->out);
    free(report);
}

void verb_print_reply(struct verb *verb, enum report_kind kind)
{
    terminal_clear();
    if (verb->as_json)
        fputs(verb->api.reply_text, verb->out);
    else
        verb_print(verb, kind, verb->api.reply);
}

enum status verb_for_each(struct verb *verb, void *options,
                          enum status (*act)(struct verb *, void *, const char *, struct error *),
                          struct error *err)
{
    for (size_t i = 0; i < verb->words.count; i++) {
        enum status status = act(verb, options, verb->words.items[i], err);
        if (api_was_refused(status))
            verb_refuse(verb, NULL, err);
        else
            TRY(status);
    }
    return WQ_OK;
}

enum status verb_check_id(const char *word, struct error *err)
{
    if (strlen(word) != ID_SIZE - 1 || strspn(word, "0123456789abcdef") != ID_SIZE - 1)
        return FAIL(err, WQ_INVALID, "'%.64s' is not an id, which has %d hexadecimal digits", word,
                    ID_SIZE - 1);
    return WQ_OK;
}
