/* Learns from a table's own numbers whether its decimal mark is the point or the comma. */
#ifndef WARPQ_SERVER_FORMATS_TABLE_MARK_H
#define WARPQ_SERVER_FORMATS_TABLE_MARK_H

#include "proto/error.h"
#include "server/formats/numeral.h"
#include "server/formats/tally.h"

/* All zeros know nothing. Until the mark is known, numbers are read as if it were the point. */
struct table_mark {
    char known;
    struct tally proof;
    struct tally points, commas; /* Numbers like 1.234 and 1,234, which prove neither. */
    bool must_reread;            /* Some of those were read with the wrong one. */
};

/* Reads a cell while the mark is not known. */
enum numeral_kind mark_learn(struct table_mark *mark, uint64_t line, const char *text,
                             size_t length, struct numeral *numeral);

static inline enum numeral_kind mark_read(struct table_mark *mark, uint64_t line, const char *text,
                                          size_t length, struct numeral *numeral)
{
    return mark->known ? numeral_read(text, length, mark->known, numeral)
                       : mark_learn(mark, line, text, length, numeral);
}

/* At the table's end: takes the likely mark with a warning, or refuses where there is none. */
enum status mark_settle(struct table_mark *mark, bool comma_is_likely, json_t *warnings,
                        struct error *err);

#endif
