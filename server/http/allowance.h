/* What one user's requests may hold at once: connections, waits and memory. Those without a token
 * count as one more user. */
#ifndef WARPQ_SERVER_HTTP_ALLOWANCE_H
#define WARPQ_SERVER_HTTP_ALLOWANCE_H

#include "server/http/request.h"

/* Claims its connection, and a wait if it asks for one. A stranger's request claims neither. */
enum status allowance_admit(struct request *request, bool waits, struct error *err);

/* The request's body or reply takes so much memory now, in place of what it took before. The second
 * is for what cannot be refused. */
enum status allowance_hold(struct request *request, uint64_t bytes, struct error *err);
void allowance_hold_anyway(struct request *request, uint64_t bytes);

/* Gives all back. Harmless when repeated. */
void allowance_release(struct request *request);

#endif
