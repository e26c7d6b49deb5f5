#include "server/formats/numeral.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#include "proto/base.h"

enum { MAX_BYTES = 96 };

static const struct {
    const char *text;
    enum numeral_kind kind;
    double real;
} words[] = {
    {"", NUMERAL_EMPTY, NAN},          {"NA", NUMERAL_MISSING, NAN},
    {"N/A", NUMERAL_MISSING, NAN},     {"#N/A", NUMERAL_MISSING, NAN},
    {"<NA>", NUMERAL_MISSING, NAN},    {"null", NUMERAL_MISSING, NAN},
    {"None", NUMERAL_MISSING, NAN},    {"NaN", NUMERAL_NUMBER, NAN},
    {"inf", NUMERAL_NUMBER, INFINITY}, {"Infinity", NUMERAL_NUMBER, INFINITY},
};

static enum numeral_kind read_word(const char *text, struct numeral *numeral)
{
    bool has_sign = *text == '-' || *text == '+';
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(text + (has_sign && words[i].kind == NUMERAL_NUMBER), words[i].text) != 0)
            continue;
        bool negative = *text == '-' && isinf(words[i].real);
        *numeral = (struct numeral){.decimal.real = negative ? -words[i].real : words[i].real,
                                    .is_word = true};
        return words[i].kind;
    }
    return NUMERAL_TEXT;
}

static size_t group_separator_bytes(const char *at, char mark)
{
    /* Apostrophes, and the plain, no-break, narrow and thin spaces. */
    static const char *const separators[] = {"'", "\u2019", " ", "\u00a0", "\u202f", "\u2009"};
    for (size_t i = 0; i < COUNT_OF(separators); i++)
        if (strncmp(at, separators[i], strlen(separators[i])) == 0)
            return strlen(separators[i]);
    return *at == other_mark(mark);
}

static void cut_out(char *at, size_t bytes)
{
    memmove(at, at + bytes, strlen(at + bytes) + 1);
}

/* Only from where they belong: after one to three digits, and then after every three. */
static char drop_group_separators(char *text, char mark)
{
    static const char digits[] = "0123456789";
    char *at = text + (*text == '-' || *text == '+');
    size_t leading = strspn(at, digits);
    if (leading < 1 || leading > 3 || *at == '0')
        return 0;
    at += leading;
    char group = *at;
    for (size_t bytes = 0; *at == group && (bytes = group_separator_bytes(at, mark)) > 0; at += 3) {
        if (strspn(at + bytes, digits) != 3)
            return 0;
        cut_out(at, bytes);
    }
    return (char)(at > text + leading + 1 ? group : 0);
}

enum numeral_kind numeral_read_unusual(const char *text, size_t length, char mark,
                                       struct numeral *numeral)
{
    static const char minus[] = "\u2212";
    char copy[MAX_BYTES + 1] = "";
    if (length > MAX_BYTES)
        return NUMERAL_TEXT;
    memcpy(copy, text, length);
    if (strncmp(copy, minus, strlen(minus)) == 0) {
        cut_out(copy, strlen(minus) - 1);
        *copy = '-';
    }
    numeral->group = drop_group_separators(copy, mark);
    return decimal_parse(copy, strlen(copy), mark, &numeral->decimal) ? NUMERAL_NUMBER
                                                                      : read_word(copy, numeral);
}
