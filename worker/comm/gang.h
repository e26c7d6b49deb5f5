/* Reads a gang from the task that the daemon sent. */
#ifndef WARPQ_WORKER_COMM_GANG_H
#define WARPQ_WORKER_COMM_GANG_H

#include "proto/message.h"
#include "worker/comm/comm.h"

enum status gang_from_task(const struct message *task, struct gang *gang, struct error *err);

#endif
