/* One request, from its headers to its reply. While it waits for the service its connection is
 * suspended, so it cannot be freed under the service's hands. */
#ifndef WARPQ_SERVER_HTTP_REQUEST_H
#define WARPQ_SERVER_HTTP_REQUEST_H

#include "proto/base.h"
#include "server/http/connection.h"
#include "server/service/submit.h"

#define ROUTE_MAX_WORDS 2

struct body {
    char *bytes; /* NULL if it goes to a spool, or the route takes none. */
    size_t length, capacity;
    uint64_t announced; /* 0 if it comes in chunks. */
};

struct request {
    struct asker asker;
    struct http *http;
    struct MHD_Connection *connection;
    struct connection *client;
    struct holdings held;
    const struct route *route;
    char *words[ROUTE_MAX_WORDS]; /* What stood for the route's wildcards. */
    char allowed[32];             /* The methods of its path, if its own is not one. */
    uint64_t revocations;         /* The keyring's, when its token was checked. */

    struct body body;
    struct spool *spool;         /* In place of `body`, for a file or a form. */
    struct multipart *multipart; /* While a form is arriving. */
    struct import_options options;
    struct submit_terms terms;
    char **kept; /* Strings that live as long as the request. */
    size_t kept_count;

    /* How to reply. */
    bool as_report;
    struct export_wish wish;
    const char *output; /* The one that a run asks for, or NULL. */
    json_t *job;        /* A run's, once the wait is over. */

    /* It is handled one call after this is set. A connection that is suspended sooner is read again
     * when it resumes, and closed without its reply if the client has closed its own side. */
    bool is_whole;

    bool suspended, has_waited;
    bool is_head;
    bool is_safe;     /* It changes nothing, so a refusal can stand in for its reply. */
    bool is_replying; /* Some of its reply may have left. */
    struct MHD_Response *response;
    unsigned status;
};

static inline struct request *request_of(struct asker *asker)
{
    return CONTAINER_OF(asker, struct request, asker);
}

/* Takes over `response`. */
void request_respond(struct request *request, unsigned status, struct MHD_Response *response);

/* Replies at once, although the body is not complete. The connection ends after that. */
void request_refuse_body(struct request *request, const struct error *err);

void request_suspend(struct request *request);
void request_resume(struct request *request);

const char *request_header(const struct request *request, const char *name);

/* libmicrohttpd's three callbacks. */
void *request_note_url(void *unused, const char *url, struct MHD_Connection *connection);
enum MHD_Result request_advance(void *http, struct MHD_Connection *connection, const char *path,
                                const char *method, const char *version, const char *body,
                                size_t *body_bytes, void **state);
void request_complete(void *http, struct MHD_Connection *connection, void **state,
                      enum MHD_RequestTerminationCode why);

#endif
