/* Keeps programs running until we are told to stop, then stops them in reverse order. */
#ifndef WARPQ_CLIENT_SUPERVISE_H
#define WARPQ_CLIENT_SUPERVISE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "proto/error.h"

struct program {
    const char *what;
    const char **argv; /* Ends with NULL. */
    size_t argc;
    pid_t pid;
    uint64_t started_ns;
    bool ended_early; /* The last time. */
};

/* The argument must outlive the program. */
void program_add(struct program *program, const char *argument);

/* Runs it to its end, and takes the number that it prints. */
enum status program_ask_number(struct program *program, int *number, struct error *err);

/* Returns WQ_OK after SIGINT, SIGTERM or SIGHUP. A program that dies is started again, unless it
 * keeps dying at the start: that is an error. */
enum status supervise(struct program *programs, size_t count, struct error *err);

#endif
