/* The API, as a table. */
#ifndef WARPQ_SERVER_HTTP_ROUTES_H
#define WARPQ_SERVER_HTTP_ROUTES_H

#include "proto/report.h"
#include "server/http/request.h"

/* A form may stand in for jobs or a file. */
enum route_body { BODY_NONE, BODY_JOBS, BODY_FILE, BODY_FIELDS };

/* The least role that it takes. A public route needs no token, so must show nothing of any job. */
enum route_access { ACCESS_USERS, ACCESS_VIEWERS, ACCESS_ADMINS, ACCESS_PUBLIC };

struct route {
    const char *method;
    const char *path; /* A segment of "*" matches any. */

    /* Returns a refusal, or sees to it that the request gets its reply. */
    enum status (*handle)(struct request *request, struct error *err);

    /* NULL, or it reads the query and the headers, so that a refusal need not await the body. */
    enum status (*prepare)(struct request *request, struct error *err);

    void (*serve_id)(struct asker *, const char *id); /* For the handler `by_id`. */

    const char *query[10]; /* The parameters that it takes, and then NULL. */
    enum route_access access;
    bool creates;    /* Success is 201. */
    bool has_report; /* With format=text, it replies with its `report`. */
    enum report_kind report;
    enum route_body body;
    const char *media_type; /* NULL for JSON. */
};

/* It ends with an empty row. Each also needs an operation in server/web/spec/operations.json. */
extern const struct route routes[];

/* Sets the request's route and words, or for WQ_BAD_METHOD the methods allowed. */
enum status route_find(struct request *request, const char *method, const char *path,
                       struct error *err);

#endif
