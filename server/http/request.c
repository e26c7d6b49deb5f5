#include "server/http/request.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "server/formats/job_list.h"
#include "server/http/auth.h"
#include "server/http/download.h"
#include "server/http/multipart.h"
#include "server/http/query.h"
#include "server/http/reply.h"
#include "server/http/routes.h"
#include "server/http/run.h"

#define MAX_DRAINED_BYTES MIB(128)

const char *request_header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

void request_suspend(struct request *request)
{
    request->suspended = true;
    MHD_suspend_connection(request->connection);
}

void request_resume(struct request *request)
{
    if (!request->suspended)
        return;
    request->suspended = false;
    MHD_resume_connection(request->connection);
    http_wake(request->http);
}

void request_respond(struct request *request, unsigned status, struct MHD_Response *response)
{
    if (!response)
        abort(); /* Out of memory. */
    request->status = status;
    request->response = response;
    request_resume(request);
}

static enum status check_body_size(uint64_t bytes, struct error *err)
{
    if (bytes <= JOB_LIST_MAX_BYTES)
        return WQ_OK;
    return FAIL(err, WQ_TOO_LARGE,
                "the body has %" PRIu64
                " bytes, and at most %d are allowed; upload large arrays to /v1/data",
                bytes, JOB_LIST_MAX_BYTES);
}

static uint64_t announced_bytes(const struct request *request)
{
    const char *length = request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return length ? strtoull(length, NULL, 10) : 0;
}

/* A client that sends its body unasked sees a broken pipe, not our refusal, unless we read it. */
static bool should_drain(const struct request *request)
{
    uint64_t bytes = announced_bytes(request);
    return bytes > 0 && bytes <= MAX_DRAINED_BYTES &&
           !request_header(request, MHD_HTTP_HEADER_EXPECT);
}

static void spool_has_room(struct asker *asker)
{
    request_resume(request_of(asker));
}

static void begin_spool(struct request *request, bool is_form)
{
    request->spool = spool_new(&request->asker, spool_has_room);
    if (is_form)
        request->multipart = multipart_begin(request->connection, request->spool);
    else
        spool_begin_field(request->spool, NULL, true);
}

struct spool *request_take_spool(struct request *request)
{
    struct spool *spool = request->spool;
    if (request->multipart)
        multipart_end(request->multipart);
    request->multipart = NULL;
    request->spool = NULL;
    return spool;
}

/* All that can be refused before the body is, since nothing can be said in the middle of one. */
static enum status admit(struct request *request, const char *method, const char *path,
                         struct error *err)
{
    struct error unrouted;
    enum status routed = route_find(request, method, path, &unrouted);
    if (routed != WQ_OK ? strncmp(path, "/v1/", 4) == 0 : request->route->access != ACCESS_PUBLIC)
        TRY(auth_identify(request, err));
    if (routed != WQ_OK) {
        *err = unrouted;
        return routed;
    }
    TRY(auth_check_role(request, err));
    TRY(query_check_names(request, err));
    const struct route *route = request->route;
    if (route->prepare)
        TRY(route->prepare(request, err));
    bool is_form = (route->body == BODY_JOBS || route->body == BODY_FILE) &&
                   multipart_is_sent(request->connection);
    if (is_form || route->body == BODY_FILE) {
        begin_spool(request, is_form);
        return WQ_OK;
    }
    TRY(check_body_size(announced_bytes(request), err));
    text_open(&request->body);
    return WQ_OK;
}

/* What finds no room stays in `*size`, and is offered again once we resume. */
static void spool_body(struct request *request, const char *bytes, size_t *size)
{
    while (*size > 0) {
        size_t part = min_u64(*size, spool_room(request->spool));
        if (part == 0) {
            request_suspend(request);
            return;
        }
        if (request->multipart)
            multipart_feed(request->multipart, bytes, part);
        else
            spool_append(request->spool, bytes, part);
        bytes += part;
        *size -= part;
    }
}

static void take_body(struct request *request, const char *bytes, size_t *size)
{
    if (request->spool) {
        spool_body(request, bytes, size);
        return;
    }
    request->body_bytes += *size;
    if (request->body.file && request->body_bytes <= JOB_LIST_MAX_BYTES)
        fwrite(bytes, 1, *size, request->body.file);
    *size = 0;
}

/* When a client's last bytes and its hang-up come together, libmicrohttpd reads the bytes and waits
 * for another epoll edge, which never comes. Resuming makes it read again, and so meet the end. */
static void notice_hang_up(struct request *request)
{
    struct pollfd socket = {
        .fd = MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
                  ->connect_fd,
        .events = POLLRDHUP};
    if (!request->suspended && poll(&socket, 1, 0) > 0) {
        request_suspend(request);
        request_resume(request);
    }
}

static enum status handle(struct request *request, struct error *err)
{
    if (request->body.file) {
        text_take(&request->body);
        request->body.file = NULL;
    }
    TRY(check_body_size(request->body_bytes, err));
    TRY(auth_confirm(request, err));
    return request->route->handle(request, err);
}

enum MHD_Result request_advance(void *http, struct MHD_Connection *connection, const char *path,
                                const char *method, const char *version, const char *body,
                                size_t *body_bytes, void **state)
{
    (void)version;
    struct request *request = *state;
    struct error err;
    if (!request) {
        request = *state = NEW(struct request);
        *request = (struct request){.http = http,
                                    .connection = connection,
                                    .asker = {.service = ((struct http *)http)->service,
                                              .answer = reply_answer,
                                              .deliver = download_start}};
        if (admit(request, method, path, &err) != WQ_OK)
            reply_error(request, &err);
        if (should_drain(request))
            return MHD_YES;
    } else if (*body_bytes > 0) {
        take_body(request, body, body_bytes);
        notice_hang_up(request);
        return MHD_YES;
    } else if (!request->response) {
        if (handle(request, &err) != WQ_OK)
            reply_error(request, &err);
        if (!request->response)
            request_suspend(request);
    }
    if (!request->response)
        return MHD_YES;
    if (request->job)
        run_add_headers(request);
    enum MHD_Result result = MHD_queue_response(connection, request->status, request->response);
    MHD_destroy_response(request->response);
    request->response = NULL;
    return result;
}

void request_complete(void *http, struct MHD_Connection *connection, void **state,
                      enum MHD_RequestTerminationCode why)
{
    (void)http, (void)connection, (void)why;
    struct request *request = *state;
    if (!request)
        return;
    if (request->spool)
        spool_abandon(request_take_spool(request));
    json_decref(request->job);
    if (request->response)
        MHD_destroy_response(request->response);
    if (request->body.file)
        text_take(&request->body);
    free(request->body.bytes);
    for (size_t i = 0; i < ROUTE_MAX_WORDS; i++)
        free(request->words[i]);
    for (size_t i = 0; i < request->kept_count; i++)
        free(request->kept[i]);
    free(request->kept);
    free(request);
    *state = NULL;
}
