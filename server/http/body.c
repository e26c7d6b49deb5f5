#include "server/http/body.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "proto/spec.h"
#include "server/formats/job_list.h"
#include "server/http/allowance.h"
#include "server/http/multipart.h"
#include "server/http/routes.h"

#define MAX_FIELDS_BYTES KIB(64)
#define MAX_DRAINED_BYTES MIB(128)

/* What a form may have besides its files: its values, and as much again in its parts' headers. */
#define FORM_EXTRA_BYTES (2 * (uint64_t)SPEC_MAX_BYTES)

static uint64_t announced_bytes(const struct request *request)
{
    const char *length = request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return length ? strtoull(length, NULL, 10) : 0;
}

static bool is_chunked(const struct request *request)
{
    return request_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING);
}

bool body_is_sent(const struct request *request)
{
    return announced_bytes(request) > 0 || is_chunked(request);
}

/* `bytes` are all that it will have if `is_whole`, else those so far. */
static enum status check_size(const struct request *request, uint64_t bytes, bool is_whole,
                              struct error *err)
{
    const char *so_far = is_whole ? "" : " so far";
    uint64_t max_upload = request->asker.service->settings.max_upload_bytes;
    if (request->spool && bytes > max_upload + (request->multipart ? FORM_EXTRA_BYTES : 0))
        return FAIL(err, WQ_TOO_LARGE,
                    "the upload has %" PRIu64 " bytes%s, and at most %" PRIu64
                    " are allowed (--max-upload)",
                    bytes, so_far, max_upload);
    bool is_jobs = request->route->body == BODY_JOBS;
    uint64_t limit = is_jobs ? JOB_LIST_MAX_BYTES : MAX_FIELDS_BYTES;
    if (!request->spool && bytes > limit)
        return FAIL(err, WQ_TOO_LARGE,
                    "the body has %" PRIu64 " bytes%s, and at most %" PRIu64 " are allowed%s",
                    bytes, so_far, limit, is_jobs ? "; upload large arrays to /v1/data" : "");
    return WQ_OK;
}

/* Enough for a body of `bytes`, and its NUL. */
static enum status hold_memory(struct request *request, uint64_t bytes, struct error *err)
{
    if (request->spool) {
        uint64_t buffers = min_u64(bytes, 2 * (SPOOL_BUFFER_BYTES + SPOOL_SLACK_BYTES));
        uint64_t needed = buffers + spool_text_bytes(request->spool);
        return allowance_hold(request, max_u64(needed, request->held.bytes), err);
    }
    if (request->route->body == BODY_NONE || bytes < request->body.capacity)
        return WQ_OK;
    size_t capacity = max_u64(bytes, min_u64(2 * request->body.capacity, JOB_LIST_MAX_BYTES));
    TRY(allowance_hold(request, capacity, err));
    char *larger = realloc(request->body.bytes, capacity + 1);
    if (!larger)
        return FAIL(err, WQ_UNAVAILABLE, "the daemon has no memory for a body of %zu bytes",
                    capacity);
    request->body.bytes = larger;
    request->body.capacity = capacity + 1;
    return WQ_OK;
}

static void spool_has_room(struct asker *asker)
{
    request_resume(request_of(asker));
}

enum status body_begin(struct request *request, struct error *err)
{
    enum route_body kind = request->route->body;
    bool is_form =
        (kind == BODY_JOBS || kind == BODY_FILE) && multipart_is_sent(request->connection);
    if (is_form || kind == BODY_FILE)
        request->spool = spool_new(&request->asker, spool_has_room);
    if (is_form)
        request->multipart = multipart_begin(request->connection, request->spool);
    uint64_t bytes = request->body.announced = announced_bytes(request);
    TRY(check_size(request, bytes, true, err));
    TRY(hold_memory(request, bytes, err));
    if (request->spool)
        TRY(spool_expect(request->spool, bytes, request->terms.key != NULL, err));
    if (request->spool && !is_form)
        spool_begin_field(request->spool, NULL, true);
    return WQ_OK;
}

/* Gives how many bytes found room. The last do without, since a connection that resumes reads
 * before it offers them again, and may meet the end of a client that has closed its side. */
static size_t feed_spool(struct request *request, const char *bytes, size_t size)
{
    bool are_last =
        request->body.length + size == request->body.announced && size <= SPOOL_SLACK_BYTES / 4;
    size_t fed = 0;
    while (fed < size) {
        size_t part = are_last ? size : min_u64(size - fed, spool_room(request->spool));
        if (part == 0)
            break;
        if (request->multipart)
            multipart_feed(request->multipart, bytes + fed, part);
        else
            spool_append(request->spool, bytes + fed, part);
        fed += part;
    }
    return fed;
}

enum status body_take(struct request *request, const char *bytes, size_t *size, struct error *err)
{
    TRY(check_size(request, request->body.length + *size, false, err));
    TRY(hold_memory(request, request->body.length + *size, err));
    size_t taken = request->spool ? feed_spool(request, bytes, *size) : *size;
    if (request->body.bytes)
        memcpy(request->body.bytes + request->body.length, bytes, taken);
    request->body.length += taken;
    request->client->body_bytes += taken;
    *size -= taken;
    if (request->spool && spool_refusal(request->spool)) {
        *err = *spool_refusal(request->spool);
        return error_status(err);
    }
    if (*size > 0)
        request_suspend(request);
    return WQ_OK;
}

void body_end(struct request *request)
{
    if (request->body.bytes)
        request->body.bytes[request->body.length] = '\0';
}

struct spool *body_take_spool(struct request *request)
{
    struct spool *spool = request->spool;
    if (request->multipart)
        multipart_end(request->multipart);
    request->multipart = NULL;
    request->spool = NULL;
    return spool;
}

void body_release(struct request *request)
{
    if (request->spool)
        spool_abandon(body_take_spool(request));
    free(request->body.bytes);
    request->body = (struct body){0};
    allowance_hold_anyway(request, 0);
}

/* A user's upload of a size that is allowed is worth reading to its end. */
bool body_drain(struct request *request, size_t *size)
{
    request->body.length += *size;
    *size = 0;
    return request->body.length <= MAX_DRAINED_BYTES ||
           (request->asker.user && !is_chunked(request) &&
            announced_bytes(request) <= request->asker.service->settings.max_upload_bytes);
}
