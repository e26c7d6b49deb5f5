/* A worker's request for one of its attempt's files; see docs/remote-data.md. It runs in its
 * connection's own thread, and may block. */
#ifndef WARPQ_SERVER_HTTP_FILE_REQUEST_H
#define WARPQ_SERVER_HTTP_FILE_REQUEST_H

#include <microhttpd.h>

/* libmicrohttpd's two callbacks. */
enum MHD_Result file_request_advance(void *transfers, struct MHD_Connection *connection,
                                     const char *path, const char *method, const char *version,
                                     const char *body, size_t *body_bytes, void **state);
void file_request_complete(void *unused, struct MHD_Connection *connection, void **state,
                           enum MHD_RequestTerminationCode why);

#endif
