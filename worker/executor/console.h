/* Catches what a guest's kernels print. The driver writes printf's text to this process's standard
 * output, and a failed assert's to its standard error. */
#ifndef WARPQ_WORKER_EXECUTOR_CONSOLE_H
#define WARPQ_WORKER_EXECUTOR_CONSOLE_H

#include <jansson.h>

#include "proto/error.h"

struct console {
    bool open;
    int file, saved[2];
};

/* Cuts this process off from the worker's log for good. The driver prints when it likes, so the
 * text of a kernel that was called off can come after its console has closed. */
enum status console_shut_out(struct error *err);

/* `console` starts zeroed. Until it is closed, whatever this process prints is caught. */
enum status console_open(struct console *console, struct error *err);

/* The text so far, cut to LOG_MAX_BYTES; NULL unless it is open. */
json_t *console_text(const struct console *console);

void console_close(struct console *console);

#endif
