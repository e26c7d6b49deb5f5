/* The API, as a table. */
#ifndef WARPQ_SERVER_HTTP_ROUTES_H
#define WARPQ_SERVER_HTTP_ROUTES_H

#include "server/http/request.h"

struct route {
    const char *method;
    const char *path; /* A segment of "*" matches any. */

    /* Returns a refusal, or sees to it that the request gets its reply. */
    enum status (*handle)(struct request *request, struct error *err);
    void (*serve_id)(struct asker *, const char *id); /* For the handler `by_id`. */

    const char *query[8];   /* The parameters that it takes. */
    bool public;            /* Needs no token, so must show nothing of any job. */
    bool creates;           /* Success is 201. */
    bool takes_file;        /* The body is an upload. */
    const char *media_type; /* NULL for JSON. */
};

/* Sets the request's route and words, or for WQ_BAD_METHOD the methods allowed. */
enum status route_find(struct request *request, const char *method, const char *path,
                       struct error *err);

#endif
