/* Replies made of text. */
#ifndef WARPQ_SERVER_HTTP_REPLY_H
#define WARPQ_SERVER_HTTP_REPLY_H

#include "server/http/request.h"

#define JSON_TYPE "application/json"

/* With the status and media type of the request's route. Takes over `text`. */
void reply_text(struct request *request, char *text);

/* A 200 with text that outlives the reply. The request has its response on return. */
void reply_constant(struct request *request, const char *text, const char *media_type);

void reply_error(struct request *request, const struct error *err);

/* A whole last reply, with its head, which the caller frees. `request` may be NULL. */
char *reply_print_refusal(unsigned status, const struct error *err, const struct request *request);

/* An asker's `answer`. */
void reply_answer(struct asker *asker, const struct error *failure, char *text);

#endif
