/* The daemon's service inside this process, with its store but without HTTP. Its loop turns only
 * within these calls. */
#ifndef WARPQ_TESTS_FUZZ_DAEMON_H
#define WARPQ_TESTS_FUZZ_DAEMON_H

#include "server/service/service.h"

/* The first call starts it, in a new folder. */
struct service *daemon_service(void);

/* Lets it read what has been sent to it, and act on that. */
void daemon_turn(void);

/* An admin, to be given to one request. The second waits for its answer, which the caller frees.
 * That is NULL for a refusal. */
struct asker *daemon_asker(void);
char *daemon_answer(void);

#endif
