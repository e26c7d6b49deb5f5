/* What the client says on standard error: notes, and on a terminal one line of progress. */
#ifndef WARPQ_CLIENT_TERMINAL_H
#define WARPQ_CLIENT_TERMINAL_H

#include "proto/error.h"

void terminal_note(const char *format, ...) PRINTF_LIKE(1);

/* A bar that is `fraction` full, or none for NaN, and then the text. It may be called as often as
 * is handy. */
void terminal_progress(double fraction, const char *format, ...) PRINTF_LIKE(2);

/* Removes that line. A note does so by itself. */
void terminal_clear(void);

bool terminal_shows_progress(void);

#endif
