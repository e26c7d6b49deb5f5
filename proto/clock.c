#include "proto/clock.h"

#include <stdio.h>
#include <time.h>

int64_t clock_wall_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

uint64_t clock_steady_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)(now.tv_sec * 1000000000 + now.tv_nsec);
}

const char *clock_format(int64_t wall_us, char text[CLOCK_TEXT_SIZE])
{
    time_t seconds = wall_us / 1000000;
    struct tm date;
    size_t used = strftime(text, CLOCK_TEXT_SIZE, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &date));
    snprintf(text + used, CLOCK_TEXT_SIZE - used, ".%06dZ", (int)(wall_us % 1000000));
    return text;
}
