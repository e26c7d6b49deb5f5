#include "server/formats/warnings.h"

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

void warnings_add_of_file(json_t *warnings, const char *name, const json_t *its_warnings)
{
    for (size_t i = 0; i < json_array_size(its_warnings); i++)
        json_array_append_new(
            warnings,
            json_sprintf("%s: %s", name, json_string_value(json_array_get(its_warnings, i))));
}
