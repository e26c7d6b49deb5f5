#include "proto/flags.h"

#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/names.h"

enum { MAX_COUNT = 4096, MAX_SECONDS = 3650 * 86400, FIRST_FLAG = 256 };

#define MAX_NUMBER 1000000000000

static enum status parse_size(const char *text, double least, uint64_t *size, struct error *err)
{
    static const char suffixes[] = "KMGT";
    char *end = NULL;
    double value = strtod(text, &end);
    const char *suffix = *end ? strchr(suffixes, toupper((unsigned char)*end)) : NULL;
    if (suffix) {
        value *= (double)(KIB(1) << (10 * (suffix - suffixes)));
        end++;
    }
    if (*end || end == text || !(value >= least && value < 0x1p62))
        return FAIL(err, WQ_INVALID, "'%s' is not a size such as 512M or 8G", text);
    *size = (uint64_t)value;
    return WQ_OK;
}

static enum status parse_number(const char *text, int64_t least, int64_t most, int64_t *number,
                                struct error *err)
{
    char *end = NULL;
    *number = strtoll(text, &end, 10);
    if (*end || end == text || *number < least || *number > most)
        return FAIL(err, WQ_INVALID, "'%s' is not a whole number from %" PRId64 " to %" PRId64,
                    text, least, most);
    return WQ_OK;
}

static enum status parse_count(const char *text, int *count, struct error *err)
{
    int64_t number = 0;
    TRY(parse_number(text, 1, MAX_COUNT, &number, err));
    *count = (int)number;
    return WQ_OK;
}

static enum status parse_seconds(const char *text, double least, double *seconds, struct error *err)
{
    static const char suffixes[] = "smhd";
    static const double units_s[] = {1, 60, 3600, 86400};
    char *end = NULL;
    double value = strtod(text, &end);
    const char *suffix = *end && end != text ? strchr(suffixes, *end) : NULL;
    if (suffix) {
        value *= units_s[suffix - suffixes];
        end++;
    }
    if (*end || end == text || !(value >= least && value <= MAX_SECONDS))
        return FAIL(
            err, WQ_INVALID,
            "'%s' is not a number of seconds from %g to %d, or such a time as 90m, 12h or 30d",
            text, least, MAX_SECONDS);
    *seconds = value;
    return WQ_OK;
}

static enum status flag_set(const struct flag *flag, const char *value, struct error *err)
{
    if (flag->size)
        return parse_size(value, !flag->takes_zero, flag->size, err);
    if (flag->count)
        return parse_count(value, flag->count, err);
    if (flag->number)
        return parse_number(value, !flag->takes_zero, MAX_NUMBER, flag->number, err);
    if (flag->seconds) {
        double least = flag->least_seconds > 0 ? flag->least_seconds : 0.1;
        return parse_seconds(value, flag->takes_zero ? 0 : least, flag->seconds, err);
    }
    if (flag->choice)
        return names_pick(flag->choices, "value", value, flag->choice, err);
    if (flag->on)
        *flag->on = true;
    if (flag->list)
        *APPEND(flag->list->items, flag->list->count) = value;
    if (flag->text)
        *flag->text = value;
    return WQ_OK;
}

static void print_help(const char *usage, const struct flag *flags)
{
    printf("%s\n\n", usage);
    for (const struct flag *flag = flags; flag->name; flag++) {
        int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("  ");
        width += printf("--%s %s", flag->name, flag->value_name ? flag->value_name : "");
        printf("%*s%s\n", width < 28 ? 30 - width : 2, "", flag->help);
    }
    puts("  --help, --version");
}

struct getopt_tables {
    struct option options[MAX_FLAGS + 3];
    char letters[2 * MAX_FLAGS + 2];
};

static void fill_tables(struct getopt_tables *tables, const struct flag *flags)
{
    *tables = (struct getopt_tables){
        {{.name = "help", .val = 'h'}, {.name = "version", .val = 'v'}}, "h"};
    char *letter = tables->letters + 1;
    for (int i = 0; i < MAX_FLAGS && flags[i].name; i++) {
        tables->options[i + 2] =
            (struct option){.name = flags[i].name, .has_arg = !flags[i].on, .val = FIRST_FLAG + i};
        if (flags[i].letter)
            letter += sprintf(letter, "%c%s", flags[i].letter, flags[i].on ? "" : ":");
    }
}

/* NULL if what getopt found is none of ours. */
static const struct flag *flag_found(const struct flag *flags, int found)
{
    for (int i = 0; flags[i].name; i++)
        if (found == FIRST_FLAG + i || (flags[i].letter && found == flags[i].letter))
            return &flags[i];
    return NULL;
}

bool flags_parse_words(const char *usage, const struct flag *flags, int argc, char **argv,
                       struct flag_list *words, int *exit_code)
{
    struct getopt_tables tables;
    fill_tables(&tables, flags);
    *exit_code = EXIT_USAGE;
    int found = 0;
    for (;;) {
        found = getopt_long(argc, argv, tables.letters, tables.options, NULL);
        const struct flag *flag = flag_found(flags, found);
        struct error err;
        if (!flag)
            break;
        if (flag_set(flag, optarg, &err) != WQ_OK) {
            fprintf(stderr, "%s: --%s: %s\n", argv[0], flag->name, err.message);
            return false;
        }
        if (flag->passed_on)
            *APPEND(flag->passed_on->items, flag->passed_on->count) =
                flag->on ? text_format("--%s", flag->name)
                         : text_format("--%s=%s", flag->name, optarg);
    }
    if (found == 'h')
        print_help(usage, flags);
    else if (found == 'v')
        puts("warpq " WARPQ_VERSION);
    else if (found != -1)
        return false; /* getopt has said why. */
    else if (!words && optind < argc) {
        fprintf(stderr, "%s: unexpected argument '%s'\n", argv[0], argv[optind]);
        return false;
    }
    for (int i = optind; words && found == -1 && i < argc; i++)
        *APPEND(words->items, words->count) = argv[i];
    *exit_code = EXIT_SUCCESS;
    return found == -1;
}

bool flags_parse(const char *usage, const struct flag *flags, int argc, char **argv, int *exit_code)
{
    return flags_parse_words(usage, flags, argc, argv, NULL, exit_code);
}
