/* The API's OpenAPI document, put together from server/web/spec and the daemon's own tables. */
#ifndef WARPQ_SERVER_OPENAPI_OPENAPI_H
#define WARPQ_SERVER_OPENAPI_OPENAPI_H

/* The first call builds it, which blocks. It lasts as long as the process. Any thread may call. */
const char *openapi_text(void);

#endif
