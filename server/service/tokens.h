/* Requests that make, list and revoke tokens. A change takes effect once it is on disk. */
#ifndef WARPQ_SERVER_SERVICE_TOKENS_H
#define WARPQ_SERVER_SERVICE_TOKENS_H

#include "server/service/service.h"

/* Before the store starts. */
enum status tokens_load(struct service *service, struct database *database, struct error *err);

/* Makes a stored token valid, and its user known. */
void tokens_admit(struct service *service, const struct token_row *row);

/* Returns a refusal, or answers with the token, which can never be read again. */
enum status tokens_create(struct asker *asker, const char *body, size_t body_bytes,
                          struct error *err);
void tokens_revoke(struct asker *asker, const char *id);

/* The caller frees the text. */
char *tokens_describe(const struct service *service);

#endif
