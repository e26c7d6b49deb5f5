#include "proto/log.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

#include "proto/clock.h"

static char speaker[64] = "warpq";

void log_set_speaker(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(speaker, sizeof speaker, format, args);
    va_end(args);
}

void log_line(const char *level, const char *format, ...)
{
    char message[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    /* Quoted text must not be able to start a line of its own. */
    for (char *at = message; *at; at++)
        if (iscntrl((unsigned char)*at))
            *at = ' ';
    char now[CLOCK_TEXT_SIZE];
    fprintf(stderr, "%s %s %s: %s\n", clock_format(clock_wall_us(), now), level, speaker, message);
}
