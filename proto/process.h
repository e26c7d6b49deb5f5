/* What every long-running warpq process sets up first. */
#ifndef WARPQ_PROTO_PROCESS_H
#define WARPQ_PROTO_PROCESS_H

#include <stdint.h>

#include "proto/error.h"

/* Makes a closed peer or a file-size limit an error, not a signal; keeps some freed memory; and
 * allows as many open files as the system does. Returns that number. */
unsigned process_prepare(void);

/* How many cores this thread may run on; at least one. */
int process_cores(void);

/* The host's memory, or its control group's limit if that is less. */
uint64_t process_memory_bytes(void);

/* "exit code 1" or "signal 9 (Killed)", from what `waitpid` gave. The caller frees it. */
char *process_describe_end(int wait_status);

/* It lasts as long as the process. */
enum status process_start_thread(void *(*serve)(void *), void *argument, struct error *err);

#endif
