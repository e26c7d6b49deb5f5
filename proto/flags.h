/* Command-line flags as a table, from which both the parser and the help are drawn. */
#ifndef WARPQ_PROTO_FLAGS_H
#define WARPQ_PROTO_FLAGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Of a flag that may be repeated. The caller frees `items`. */
struct flag_list {
    const char **items;
    size_t count;
};

/* Exactly one target is set. A target keeps its value when the flag is absent. */
struct flag {
    const char *name;
    const char *value_name;
    const char *help;
    bool *on;
    const char **text;
    struct flag_list *list;
    int *count;           /* 1 to 4096 */
    int64_t *number;      /* Up to 10^12 */
    uint64_t *size;       /* Bytes, or with a suffix: 512M, 8G */
    double *seconds;      /* Or with a suffix: 90m, 12h, 30d */
    double least_seconds; /* If not the usual 0.1. */
    int *choice;
    const char *const *choices;
    bool takes_zero; /* As a number, a size or seconds. */
    char letter;     /* 0, or its short form. */

    /* NULL, or it gets each use of the flag as one argument for another program. The caller frees
     * those too. */
    struct flag_list *passed_on;
};

enum { EXIT_USAGE = 2, MAX_FLAGS = 64 };

/* `flags` ends with an empty row. Returns false when the program should end with `*exit_code`,
 * having printed the help, the version or what was wrong. */
bool flags_parse(const char *usage, const struct flag *flags, int argc, char **argv,
                 int *exit_code);

/* The same, for a program that takes other arguments too. The caller frees `words->items`. */
bool flags_parse_words(const char *usage, const struct flag *flags, int argc, char **argv,
                       struct flag_list *words, int *exit_code);

#endif
