/* One line an event on standard error, with the time, the level and who speaks. */
#ifndef WARPQ_PROTO_LOG_H
#define WARPQ_PROTO_LOG_H

#include "proto/error.h"

/* Call before any thread starts. */
void log_set_speaker(const char *format, ...) PRINTF_LIKE(1);

void log_line(const char *level, const char *format, ...) PRINTF_LIKE(2);

#define log_info(...) log_line("info", __VA_ARGS__)
#define log_warning(...) log_line("warning", __VA_ARGS__)
#define log_error(...) log_line("error", __VA_ARGS__)

#endif
