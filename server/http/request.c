#include "server/http/request.h"

#include <stdlib.h>
#include <string.h>

#include "server/http/allowance.h"
#include "server/http/auth.h"
#include "server/http/body.h"
#include "server/http/download.h"
#include "server/http/hang_up.h"
#include "server/http/origin.h"
#include "server/http/query.h"
#include "server/http/reply.h"
#include "server/http/routes.h"
#include "server/http/run.h"

const char *request_header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

void request_suspend(struct request *request)
{
    request->suspended = true;
    connection_suspend(request->client);
}

void request_resume(struct request *request)
{
    if (!request->suspended)
        return;
    request->suspended = false;
    connection_resume(request->client);
}

void request_respond(struct request *request, unsigned status, struct MHD_Response *response)
{
    if (!response)
        abort(); /* Out of memory. */
    request->status = status;
    request->response = response;
    request_resume(request);
}

void request_refuse_body(struct request *request, const struct error *err)
{
    connection_refuse(request->client, status_http(err->status), err);
    connection_await(request->client, TURN_REFUSED_BODY);
    request->is_replying = true;
    request->http->unanswered--;
    body_release(request);
    allowance_release(request);
}

static void begin_to_rest(struct asker *asker)
{
    request_of(asker)->has_waited = true;
    body_release(request_of(asker));
    hang_up_probe(request_of(asker)->client);
}

/* A `wait` that is wrong is its route's to refuse. */
static bool asks_to_wait(const struct request *request)
{
    double wait_s = request->terms.wait_s;
    struct error err;
    return query_wait(request, &wait_s, &err) == WQ_OK && wait_s > 0;
}

/* Only here is the URL seen as it came. Once decoded, a NUL would cut it short and a slash would
 * divide an id, so that the request would mean another. */
void *request_note_url(void *unused, const char *url, struct MHD_Connection *connection)
{
    (void)unused;
    const char *query = url ? strchrnul(url, '?') : "";
    const char *nul = url ? strstr(url, "%00") : NULL;
    const char *slash = url ? strcasestr(url, "%2F") : NULL;
    connection_of(connection)->path_misleads = (nul && nul < query) || (slash && slash < query);
    connection_of(connection)->query_has_nul = strstr(query, "%00");
    return NULL;
}

/* All that can be refused before the body is. */
static enum status admit(struct request *request, const char *method, const char *path,
                         struct error *err)
{
    struct error unrouted;
    enum status routed =
        request->client->path_misleads
            ? FAIL(&unrouted, WQ_NOT_FOUND, "no id or name holds a slash (%%2F) or a NUL (%%00)")
            : route_find(request, method, path, &unrouted);
    TRY(origin_check(request, err));
    if (routed != WQ_OK ? strncmp(path, "/v1/", 4) == 0 : request->route->access != ACCESS_PUBLIC)
        TRY(auth_identify(request, err));
    if (routed != WQ_OK) {
        *err = unrouted;
        return routed;
    }
    TRY(auth_check_role(request, err));
    TRY(query_check_names(request, err));
    const struct route *route = request->route;
    if (route->has_report)
        TRY(query_report(request, err));
    if (route->prepare)
        TRY(route->prepare(request, err));
    TRY(allowance_admit(request, asks_to_wait(request), err));
    return body_begin(request, err);
}

static struct request *request_new(struct connection *client, const char *method)
{
    struct request *request = client->request = NEW(struct request);
    bool is_head = strcmp(method, MHD_HTTP_METHOD_HEAD) == 0;
    *request = (struct request){.http = client->http,
                                .connection = client->mhd,
                                .client = client,
                                .is_head = is_head,
                                .is_safe = is_head || strcmp(method, MHD_HTTP_METHOD_GET) == 0,
                                .asker = {.service = client->http->service,
                                          .answer = reply_answer,
                                          .deliver = download_start,
                                          .rests = begin_to_rest}};
    client->was_used = true;
    client->http->unanswered++;
    connection_await(client, TURN_BODY);
    return request;
}

static void take_head(struct request *request, const char *method, const char *path)
{
    struct error err;
    if (admit(request, method, path, &err) == WQ_OK)
        return;
    if (body_is_sent(request) && !request_header(request, MHD_HTTP_HEADER_EXPECT))
        request_refuse_body(request, &err);
    else
        reply_error(request, &err);
}

static enum MHD_Result take_piece(struct request *request, const char *bytes, size_t *size)
{
    struct error err;
    hang_up_repeat(request->client);
    if (!request->is_replying && body_take(request, bytes, size, &err) != WQ_OK)
        request_refuse_body(request, &err);
    return !request->is_replying || body_drain(request, size) ? MHD_YES : MHD_NO;
}

static void handle(struct request *request)
{
    struct error err;
    body_end(request);
    request->client->turn = TURN_REPLY;
    if (auth_confirm(request, &err) != WQ_OK || request->route->handle(request, &err) != WQ_OK)
        reply_error(request, &err);
    if (!request->response)
        request_suspend(request);
}

static enum MHD_Result send_response(struct request *request)
{
    struct error err;
    if (request->has_waited && auth_confirm(request, &err) != WQ_OK) {
        MHD_destroy_response(request->response);
        reply_error(request, &err);
    } else if (request->job) {
        run_add_headers(request);
    }
    if (request->http->is_closing)
        MHD_add_response_header(request->response, MHD_HTTP_HEADER_CONNECTION, "close");
    request->is_replying = true;
    connection_await(request->client, TURN_REPLY);
    enum MHD_Result result =
        MHD_queue_response(request->connection, request->status, request->response);
    MHD_destroy_response(request->response);
    request->response = NULL;
    return result;
}

enum MHD_Result request_advance(void *http, struct MHD_Connection *connection, const char *path,
                                const char *method, const char *version, const char *body,
                                size_t *body_bytes, void **state)
{
    (void)http, (void)version;
    struct request *request = *state;
    struct connection *client = request ? request->client : connection_of(connection);
    if (client->is_dropped)
        return MHD_NO;
    if (!request)
        take_head(request = *state = request_new(client, method), method, path);
    else if (*body_bytes > 0)
        return take_piece(request, body, body_bytes);
    else if (request->is_replying)
        return MHD_NO; /* A refused body has ended. */
    else if (!request->is_whole)
        request->is_whole = true; /* See its comment. */
    else if (!request->response)
        handle(request);
    return request->response ? send_response(request) : MHD_YES;
}

static void await_next_request(struct connection *client)
{
    if (client->turn != TURN_REFUSED_BODY)
        client->http->unanswered--;
    client->request = NULL;
    connection_await(client, TURN_HEAD);
    hang_up_repeat(client);
    if (client->http->is_closing)
        connection_drop(client);
}

void request_complete(void *http, struct MHD_Connection *connection, void **state,
                      enum MHD_RequestTerminationCode why)
{
    (void)http, (void)connection, (void)why;
    struct request *request = *state;
    if (!request)
        return;
    body_release(request);
    allowance_release(request);
    await_next_request(request->client);
    json_decref(request->job);
    if (request->response)
        MHD_destroy_response(request->response);
    for (size_t i = 0; i < ROUTE_MAX_WORDS; i++)
        free(request->words[i]);
    for (size_t i = 0; i < request->kept_count; i++)
        free(request->kept[i]);
    free(request->kept);
    free(request);
    *state = NULL;
}
