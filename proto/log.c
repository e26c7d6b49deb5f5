#include "proto/log.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "proto/json.h"

static char speaker[64] = "warpq";

void log_set_speaker(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(speaker, sizeof speaker, format, args);
    va_end(args);
}

/* Of ASCII or beyond it, with Unicode's ends of lines and paragraphs; or 0 if it is no control. */
static size_t control_length(const unsigned char *at)
{
    if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f)
        return 2;
    if (at[0] == 0xe2 && at[1] == 0x80 && (at[2] == 0xa8 || at[2] == 0xa9))
        return 3;
    return iscntrl(at[0]) != 0;
}

/* Quoted text must not be able to start a line of its own, or to steer a terminal. */
static void blank_controls(char *message)
{
    for (char *at = message; *at; at++)
        memset(at, ' ', control_length((const unsigned char *)at));
}

void log_line(const char *level, const char *format, ...)
{
    char message[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    json_t *text = json_lossy_string(message);
    text_copy(message, sizeof message, json_string_value(text));
    json_decref(text);
    blank_controls(message);
    char now[CLOCK_TEXT_SIZE];
    fprintf(stderr, "%s %s %s: %s\n", clock_format(clock_wall_us(), now), level, speaker, message);
}
