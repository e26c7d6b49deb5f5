/* A child's socket to its rank. Only the main thread uses it. */
#ifndef WARPQ_WORKER_COMM_RANK_LINK_H
#define WARPQ_WORKER_COMM_RANK_LINK_H

#include "proto/message.h"

/* Takes over `head`. */
enum status rank_link_send(json_t *head, const void *blob, size_t blob_bytes, struct error *err);
enum status rank_link_receive(struct message *message, struct error *err);

/* Whether nothing arrives within that time. */
bool rank_link_stays_quiet(int milliseconds);

/* The next message about `attempt`, or WQ_CANCELLED if that is a cancellation. */
enum status rank_link_await(const char *attempt, struct message *message, struct error *err);

#endif
