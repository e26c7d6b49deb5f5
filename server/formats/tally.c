#include "server/formats/tally.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "proto/json.h"

void warning_add(json_t *warnings, const char *format, ...)
{
    char text[512];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    json_array_append_new(warnings, json_lossy_string(text));
}

void tally_warn(const struct tally *tally, const char *noun, const char *what, json_t *warnings)
{
    bool many = tally->count > 1;
    if (tally->count > 0)
        warning_add(warnings, "%" PRIu64 " %s%s %s%s '%s' on line %" PRIu64, tally->count, noun,
                    many ? "s were" : " was", what, many ? "; the first is" : ":",
                    tally->first.text, tally->line);
}
