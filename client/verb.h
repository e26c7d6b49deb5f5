/* What the verbs that talk to the daemon share: their common flags, their output and their end. */
#ifndef WARPQ_CLIENT_VERB_H
#define WARPQ_CLIENT_VERB_H

#include "client/api.h"
#include "proto/flags.h"
#include "proto/report.h"

/* Beside EXIT_SUCCESS, and EXIT_USAGE, which is also for a request that was refused. */
enum { EXIT_JOB_FAILED = 1, EXIT_TROUBLE = 3, EXIT_STILL_LIVE = 4 };

struct verb {
    struct api api;
    struct flag_list words; /* The arguments that are no flags. */
    bool as_json;
    FILE *out;     /* For reports. */
    int exit_code; /* If the verb returns WQ_OK. */
};

struct verb_syntax {
    const char *usage;
    const struct flag *flags; /* Its own, or NULL. */
    size_t least_words, most_words;
};

typedef enum status (*verb_fn)(struct verb *verb, void *options, struct error *err);

/* Parses, calls `run`, says what went wrong, and returns the exit code. */
int verb_main(struct verb_syntax syntax, int argc, char **argv, verb_fn run, void *options);

/* Says what went wrong and sets the exit code, for a verb that has printed its JSON already. */
void verb_complain(struct verb *verb, const struct error *err);

/* For one of several things that a verb does. Takes over `what`, which may be NULL. */
void verb_refuse(struct verb *verb, char *what, const struct error *err);

/* Each prints a report, or JSON if that was asked for. The first takes the last reply. */
void verb_print_reply(struct verb *verb, enum report_kind kind);
void verb_print(struct verb *verb, enum report_kind kind, const json_t *value);

/* Takes over `value`. */
void verb_print_json(struct verb *verb, json_t *value);

/* Does so for each word, and goes on after one that is refused. */
enum status verb_for_each(struct verb *verb, void *options,
                          enum status (*act)(struct verb *, void *options, const char *word,
                                             struct error *),
                          struct error *err);

/* Such a word can stand in a path as it is. */
enum status verb_check_id(const char *word, struct error *err);

#endif
