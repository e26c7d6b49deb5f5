/* Keeps users' run time counted and stored, pauses those whose quota is spent, and lets them go on
 * when it renews. Its timer runs only while somebody has a job at a worker, or is paused. */
#ifndef WARPQ_SERVER_SERVICE_RUN_WATCH_H
#define WARPQ_SERVER_SERVICE_RUN_WATCH_H

#include "server/service/users.h"

void run_watch_init(struct service *service);

/* One of the user's jobs has been sent to workers. */
void run_watch_hear_start(struct service *service, const struct user *user, double now_s);

/* Looks at the user now. Dispatch afterwards. */
void run_watch_review(struct service *service, struct user *user);

/* Before the store stops. A crash loses what was not stored: under ten seconds for each user, and
 * up to one more for each GPU. */
void run_watch_save_all(struct service *service);

#endif
