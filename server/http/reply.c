#include "server/http/reply.h"

#include <stdlib.h>
#include <string.h>

#include "proto/json.h"
#include "proto/log.h"
#include "server/formats/report_text.h"
#include "server/http/routes.h"

#define JSON_TYPE "application/json"

static struct MHD_Response *text_response(char *text, const char *media_type)
{
    /* The NUL's place takes a newline, so that a prompt after curl starts its own line. */
    size_t length = strlen(text);
    if (length > 0 && text[length - 1] != '\n')
        text[length++] = '\n';
    struct MHD_Response *response =
        MHD_create_response_from_buffer_with_free_callback(length, text, free);
    if (!response)
        abort();
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, media_type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    return response;
}

void reply_text(struct request *request, char *text)
{
    const struct route *route = request->route;
    const char *media_type = route->media_type ? route->media_type : JSON_TYPE;
    if (request->as_report) {
        char *report = report_text(text);
        free(text);
        text = report;
        media_type = "text/plain; charset=utf-8";
    }
    request_respond(request, route->creates ? MHD_HTTP_CREATED : MHD_HTTP_OK,
                    text_response(text, media_type));
}

void reply_error(struct request *request, const struct error *err)
{
    if (err->status == WQ_INTERNAL || err->status == WQ_DISK_FULL)
        log_error("a request failed: %s", err->message);
    json_t *error = error_to_json(err);
    json_object_set_new(error, "field", *err->field ? json_lossy_string(err->field) : json_null());
    struct MHD_Response *response =
        text_response(json_take_text(json_pack("{s:o}", "error", error)), JSON_TYPE);
    if (err->status == WQ_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (status_http(err->status) == MHD_HTTP_TOO_MANY_REQUESTS) {
        char seconds[16];
        snprintf(seconds, sizeof seconds, "%u", err->retry_after_s ? err->retry_after_s : 1);
        MHD_add_response_header(response, MHD_HTTP_HEADER_RETRY_AFTER, seconds);
    }
    if (err->status == WQ_BAD_METHOD)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, request->allowed);
    request_respond(request, status_http(err->status), response);
}

void reply_answer(struct asker *asker, const struct error *failure, char *text)
{
    if (failure)
        reply_error(request_of(asker), failure);
    else
        reply_text(request_of(asker), text);
}
