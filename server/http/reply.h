/* Replies made of text. */
#ifndef WARPQ_SERVER_HTTP_REPLY_H
#define WARPQ_SERVER_HTTP_REPLY_H

#include "server/http/request.h"

/* With the status and media type of the request's route. Takes over `text`. */
void reply_text(struct request *request, char *text);
void reply_error(struct request *request, const struct error *err);

/* An asker's `answer`. */
void reply_answer(struct asker *asker, const struct error *failure, char *text);

#endif
