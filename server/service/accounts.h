/* Requests about what users have used, and may use. */
#ifndef WARPQ_SERVER_SERVICE_ACCOUNTS_H
#define WARPQ_SERVER_SERVICE_ACCOUNTS_H

#include "server/service/service.h"

/* Those within the asker's scope. The caller frees the text. */
char *accounts_describe(const struct asker *asker);

/* Returns a refusal, or answers with the account once its new quota is on disk. */
enum status accounts_set_quota(struct asker *asker, const char *name, const char *body,
                               size_t body_bytes, struct error *err);

#endif
