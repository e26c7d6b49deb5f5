#include "server/http/reply.h"

#include <stdlib.h>
#include <string.h>

#include "proto/json.h"
#include "proto/log.h"
#include "proto/report.h"
#include "server/http/allowance.h"
#include "server/http/body.h"
#include "server/http/routes.h"

static struct MHD_Response *with_type(struct MHD_Response *response, const char *media_type)
{
    if (!response)
        abort(); /* Out of memory. */
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, media_type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    return response;
}

static struct MHD_Response *text_response(char *text, const char *media_type)
{
    /* The NUL's place takes a newline, so that a prompt after curl starts its own line. */
    size_t length = strlen(text);
    if (length > 0 && text[length - 1] != '\n')
        text[length++] = '\n';
    return with_type(MHD_create_response_from_buffer_with_free_callback(length, text, free),
                     media_type);
}

static void succeed(struct request *request, char *text, const char *media_type)
{
    request_respond(request, request->route->creates ? MHD_HTTP_CREATED : MHD_HTTP_OK,
                    text_response(text, media_type));
}

/* A page of jobs has megabytes to parse, so this is done off the loop. */
struct reporting {
    uv_work_t work;
    struct request *request;
    enum report_kind kind;
    char *text; /* The JSON, and then the report. */
};

static void print_report(uv_work_t *work)
{
    struct reporting *reporting = CONTAINER_OF(work, struct reporting, work);
    json_t *reply = json_loads(reporting->text, 0, NULL);
    free(reporting->text);
    reporting->text = report_print(reporting->kind, reply);
    json_decref(reply);
}

static void report_printed(uv_work_t *work, int result)
{
    (void)result;
    struct reporting *reporting = CONTAINER_OF(work, struct reporting, work);
    allowance_hold_anyway(reporting->request, strlen(reporting->text));
    succeed(reporting->request, reporting->text, "text/plain; charset=utf-8");
    free(reporting);
}

void reply_text(struct request *request, char *text)
{
    const struct route *route = request->route;
    struct error err;
    body_release(request);
    if (!request->is_safe) {
        allowance_hold_anyway(request, strlen(text));
    } else if (allowance_hold(request, strlen(text), &err) != WQ_OK) {
        free(text);
        reply_error(request, &err);
        return;
    }
    if (!request->as_report) {
        succeed(request, text, route->media_type ? route->media_type : JSON_TYPE);
        return;
    }
    struct reporting *reporting = NEW(struct reporting);
    *reporting = (struct reporting){.request = request, .kind = route->report, .text = text};
    uv_queue_work(request->asker.service->loop, &reporting->work, print_report, report_printed);
}

void reply_constant(struct request *request, const char *text, const char *media_type)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_PERSISTENT);
    request_respond(request, MHD_HTTP_OK, with_type(response, media_type));
}

static char *describe(const struct error *err)
{
    if (err->status == WQ_INTERNAL || err->status == WQ_DISK_FULL)
        log_error("a request failed: %s", err->message);
    return json_take_text(json_pack("{s:o}", "error", refusal_to_json(err)));
}

/* Takes over `text`. */
static struct MHD_Response *error_response(char *text, const struct error *err,
                                           const struct request *request)
{
    struct MHD_Response *response = text_response(text, JSON_TYPE);
    if (err->status == WQ_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (status_http(err->status) == MHD_HTTP_TOO_MANY_REQUESTS) {
        char seconds[16];
        snprintf(seconds, sizeof seconds, "%u", err->retry_after_s ? err->retry_after_s : 1);
        MHD_add_response_header(response, MHD_HTTP_HEADER_RETRY_AFTER, seconds);
    }
    if (err->status == WQ_BAD_METHOD && request)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, request->allowed);
    return response;
}

void reply_error(struct request *request, const struct error *err)
{
    request_respond(request, status_http(err->status), error_response(describe(err), err, request));
}

static enum MHD_Result print_header(void *out, enum MHD_ValueKind kind, const char *name,
                                    const char *value)
{
    (void)kind;
    fprintf(out, "%s: %s\r\n", name, value);
    return MHD_YES;
}

char *reply_print_refusal(unsigned status, const struct error *err, const struct request *request)
{
    char *body = describe(err);
    struct text text;
    FILE *out = text_open(&text);
    fprintf(out, "HTTP/1.1 %u %s\r\nConnection: close\r\nContent-Length: %zu\r\n", status,
            MHD_get_reason_phrase_for(status), strlen(body) + 1);
    struct MHD_Response *headers = error_response(text_duplicate(""), err, request);
    MHD_get_response_headers(headers, print_header, out);
    MHD_destroy_response(headers);
    fprintf(out, request && request->is_head ? "\r\n" : "\r\n%s\n", body);
    free(body);
    return text_take(&text);
}

void reply_answer(struct asker *asker, const struct error *failure, char *text)
{
    if (failure)
        reply_error(request_of(asker), failure);
    else
        reply_text(request_of(asker), text);
}
