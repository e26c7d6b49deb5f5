/* Counts the places in a text where one thing happened, to warn of them once. */
#ifndef WARPQ_SERVER_FORMATS_TALLY_H
#define WARPQ_SERVER_FORMATS_TALLY_H

#include <jansson.h>
#include <stdint.h>

#include "server/formats/excerpt.h"

struct tally {
    uint64_t count;
    uint64_t line; /* Of the first. */
    struct excerpt first;
};

static inline void tally_add(struct tally *tally, uint64_t line, const char *text, size_t length)
{
    if (tally->count++ > 0)
        return;
    tally->line = line;
    tally->first = excerpt_of(text, length);
}

/* Unless there were none: "3 cells were WHAT; the first is 'x' on line 7". */
void tally_warn(const struct tally *tally, const char *noun, const char *what, json_t *warnings);

#endif
