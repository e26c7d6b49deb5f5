/* The rank's side of a CPU gang's exchange: every member sends a letter to every other.
 * It never blocks, and can be abandoned at any point without harm to the next. */
#ifndef WARPQ_WORKER_COMM_MPI_EXCHANGE_H
#define WARPQ_WORKER_COMM_MPI_EXCHANGE_H

#include <stdbool.h>

#include "worker/comm/comm.h"

/* For each member in one round. The largest gang's reply still fits a message. */
#define EXCHANGE_MAX_BYTES (256 << 10)

struct exchange;

struct exchange *exchange_new(int pool_size);

/* `bytes` holds a letter of `sizes[m]` for each member in turn. Abandons any round under way. */
enum status exchange_start(struct exchange *exchange, const struct gang *gang, const char *bytes,
                           const size_t *sizes, struct error *err);

/* Makes progress. Once the round is over, `*bytes` holds what the others sent, in their order, and
 * the caller frees it; until then it is NULL. */
enum status exchange_poll(struct exchange *exchange, char **bytes, size_t *size, struct error *err);

#endif
