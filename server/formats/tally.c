#include "server/formats/tally.h"

#include <inttypes.h>
#include <stdbool.h>

#include "server/formats/warnings.h"

void tally_warn(const struct tally *tally, const char *noun, const char *what, json_t *warnings)
{
    bool many = tally->count > 1;
    if (tally->count > 0)
        warning_add(warnings, "%" PRIu64 " %s%s %s%s '%s' on line %" PRIu64, tally->count, noun,
                    many ? "s were" : " was", what, many ? "; the first is" : ":",
                    tally->first.text, tally->line);
}
