/* Whether this asker may submit jobs that are otherwise right. */
#ifndef WARPQ_SERVER_SERVICE_ADMISSION_H
#define WARPQ_SERVER_SERVICE_ADMISSION_H

#include <jansson.h>

#include "server/service/service.h"

/* On any thread. The last counts the jobs that have been made so far, stored or not. */
enum status admission_check_paths(const struct asker *asker, struct error *err);
enum status admission_check_timeout(const struct asker *asker, const json_t *request,
                                    struct error *err);
enum status admission_check_memory(const struct asker *asker, struct error *err);

/* On the loop: that many more. */
enum status admission_check_quota(const struct asker *asker, size_t job_count, struct error *err);

#endif
