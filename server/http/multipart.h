/* Splits a multipart/form-data body into a spool's fields, as it arrives. */
#ifndef WARPQ_SERVER_HTTP_MULTIPART_H
#define WARPQ_SERVER_HTTP_MULTIPART_H

#include <microhttpd.h>

#include "server/service/spool.h"

struct multipart;

/* By its Content-Type. A body that curl -d calls a URL-encoded form is none. */
bool multipart_is_sent(struct MHD_Connection *connection);

/* It points into the connection's headers, so all of this happens on the loop. */
struct multipart *multipart_begin(struct MHD_Connection *connection, struct spool *spool);

/* At most the spool's room, and a quarter of its slack. */
void multipart_feed(struct multipart *multipart, const char *bytes, size_t size);

/* Frees it. A form that is not whole is refused, through the spool. */
void multipart_end(struct multipart *multipart);

#endif
