/* What a simulated worker reports of a task. It computes and measures nothing, but gives the daemon
 * as much to store and to count as a GPU does for a job of one kernel. */
#ifndef WARPQ_TESTS_SIMULATOR_OUTCOME_H
#define WARPQ_TESTS_SIMULATOR_OUTCOME_H

#include "proto/message.h"

/* Sends the task's `done`. Its outputs are zeros, and must be small enough to ride in that. */
enum status outcome_send(int fd, const struct message *task, struct error *err);

#endif
