/* Requests about users: who they are, what they have used, and what they may use. */
#ifndef WARPQ_SERVER_SERVICE_ACCOUNTS_H
#define WARPQ_SERVER_SERVICE_ACCOUNTS_H

#include "server/service/service.h"

/* Who the asker is; and the accounts within their scope. The caller frees the text. */
char *accounts_describe_asker(const struct asker *asker);
char *accounts_describe(const struct asker *asker);

/* Returns a refusal, or answers with the account once its new quota is on disk. */
enum status accounts_set_quota(struct asker *asker, const char *name, const char *body,
                               size_t body_bytes, struct error *err);

#endif
