/* A child's socket to its rank. Any thread may send, and one receives. */
#ifndef WARPQ_WORKER_COMM_RANK_LINK_H
#define WARPQ_WORKER_COMM_RANK_LINK_H

#include "proto/message.h"

/* Where the rank leaves it, for a child of any role. */
#define RANK_LINK_FD 3

/* Takes over `head`. */
enum status rank_link_send(json_t *head, const void *blob, size_t blob_bytes, struct error *err);
enum status rank_link_send_frames(char *frames, size_t size, struct error *err);

/* From now on the rank gets a beat every HEARTBEAT_MS, for as long as this process runs at all. */
enum status rank_link_start_pulse(struct error *err);

enum status rank_link_receive(struct message *message, struct error *err);

/* Polls for a moment, or until there is something to receive. */
void rank_link_linger(void);

/* The thread that receives leaves a message, which it owns, for the one that awaits it. */
void rank_link_post(struct message message);

/* The next that is posted about `attempt`, or WQ_CANCELLED if that is a cancellation. Those about
 * others are late words, and are dropped. */
enum status rank_link_await(const char *attempt, struct message *message, struct error *err);

/* The same, but it passes over a cancellation. */
struct message rank_link_await_regardless(const char *attempt);

#endif
