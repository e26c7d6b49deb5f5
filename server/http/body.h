/* Takes in a request's body, within its limits: into memory, or through a spool if it is a file or
 * a form. */
#ifndef WARPQ_SERVER_HTTP_BODY_H
#define WARPQ_SERVER_HTTP_BODY_H

#include "server/http/request.h"

bool body_is_sent(const struct request *request);

/* Refuses what its Content-Length shows to be too much. */
enum status body_begin(struct request *request, struct error *err);

/* What finds no room stays in `*size`; the request is then suspended until there is some. */
enum status body_take(struct request *request, const char *bytes, size_t *size, struct error *err);

/* Makes the request's `body` a string, unless it has a spool. */
void body_end(struct request *request);

/* NULL unless the body is a file or a form. The caller takes it over. */
struct spool *body_take_spool(struct request *request);

/* Harmless when repeated. */
void body_release(struct request *request);

/* A client that sends its body before it reads sees a broken pipe, not our refusal, unless we go on
 * reading. False once we have read as much as that is worth. */
bool body_drain(struct request *request, size_t *size);

#endif
