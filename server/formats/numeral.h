/* What a cell holds: a number as people write them, a sign that one is missing, or text. */
#ifndef WARPQ_SERVER_FORMATS_NUMERAL_H
#define WARPQ_SERVER_FORMATS_NUMERAL_H

#include "server/formats/decimal.h"

enum numeral_kind { NUMERAL_NUMBER, NUMERAL_EMPTY, NUMERAL_MISSING, NUMERAL_TEXT };

struct numeral {
    struct decimal decimal;
    bool is_word; /* NaN, an infinity, or no number. Only `decimal.real` is then set. */
    char group;   /* The first byte of what stood between its thousands, or 0. */
};

enum numeral_kind numeral_read_unusual(const char *text, size_t length, char mark,
                                       struct numeral *numeral);

/* `mark` is the point or the comma; the other may then stand between thousands. */
static inline enum numeral_kind numeral_read(const char *text, size_t length, char mark,
                                             struct numeral *numeral)
{
    numeral->is_word = false;
    numeral->group = 0;
    return decimal_parse(text, length, mark, &numeral->decimal)
               ? NUMERAL_NUMBER
               : numeral_read_unusual(text, length, mark, numeral);
}

/* With the point as its mark, or else the comma. */
static inline enum numeral_kind numeral_read_either(const char *text, size_t length,
                                                    struct numeral *numeral)
{
    enum numeral_kind kind = numeral_read(text, length, '.', numeral);
    return kind == NUMERAL_TEXT ? numeral_read(text, length, ',', numeral) : kind;
}

static inline char other_mark(char mark)
{
    return mark == '.' ? ',' : '.';
}

#endif
