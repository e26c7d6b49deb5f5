#include "server/http/file_request.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "proto/clock.h"
#include "proto/file.h"
#include "proto/json.h"
#include "server/http/byte_range.h"
#include "server/http/transfers.h"
#include "server/service/grant_files.h"

#define BLOCK_BYTES KIB(256)
#define MAX_BODY_BYTES MIB(64)

/* How long a caller without a capability may keep a thread, by its body or by its silence. */
enum { STRANGER_S = 1 };

struct file_request {
    const struct transfers *transfers;
    struct MHD_Connection *connection;
    const struct verb *verb;
    struct grant *grant;
    const struct grant_file *file;
    struct runs runs;
    struct range range;
    uint64_t received;
    uint64_t began_ns;
    struct error failure; /* No reply can go out in the middle of a body. */

    struct MHD_Response *response;
    unsigned status;
};

struct verb {
    const char *method;
    const char *suffix; /* After the file's number, if it takes one. */
    bool of_file;
    enum status (*prepare)(struct file_request *, struct error *); /* Before the body; or NULL. */
    enum status (*finish)(struct file_request *, struct error *);
};

static const char *header(const struct file_request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

/* Zero if it is absent. */
static enum status query_number(const struct file_request *request, const char *name,
                                uint64_t *number, struct error *err)
{
    const char *at = MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
    *number = 0;
    return !at || (byte_range_scan_number(&at, number) && !*at)
               ? WQ_OK
               : FAIL(err, WQ_MALFORMED, "'%s' is not a count of bytes", name);
}

static enum status admit_range(struct file_request *request, bool to_write, struct error *err)
{
    TRY(query_number(request, "offset", &request->runs.offset, err));
    TRY(query_number(request, "width", &request->runs.width, err));
    TRY(query_number(request, "pitch", &request->runs.pitch, err));
    return grant_file_admit(request->file, request->runs, request->range, to_write, err);
}

static void respond(struct file_request *request, unsigned status, const char *text)
{
    request->status = status;
    request->response =
        MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);
}

static ssize_t read_block(void *context, uint64_t position, char *to, size_t room)
{
    const struct file_request *request = context;
    struct range block = {request->range.first + position,
                          min_u64(room, request->range.count - position)};
    struct error err;
    return grant_file_read(request->file, request->runs, block, to, &err) == WQ_OK
               ? (ssize_t)block.count
               : MHD_CONTENT_READER_END_WITH_ERROR;
}

/* `sendfile` lends the file's own pages, so it is not for a user's, which could change after the
 * worker has checked it. */
static enum status send_range(struct file_request *request, struct error *err)
{
    const struct grant_file *file = request->file;
    if (!byte_range_parse(header(request, MHD_HTTP_HEADER_RANGE), UINT64_MAX, &request->range) ||
        request->range.count == 0)
        return FAIL(err, WQ_MALFORMED, "send the header 'Range: bytes=FIRST-LAST'");
    TRY(admit_range(request, false, err));
    struct range stretch = runs_first_stretch(request->runs, request->range);
    if (file->kind == FILE_USERS || stretch.count < request->range.count) {
        request->response = MHD_create_response_from_callback(request->range.count, BLOCK_BYTES,
                                                              read_block, request, NULL);
    } else {
        int fd = fcntl(file->open.fd, F_DUPFD_CLOEXEC, 0);
        if (fd < 0)
            return FAIL(err, WQ_UNAVAILABLE, "the daemon has too many files open");
        request->response = MHD_create_response_from_fd_at_offset64(stretch.count, fd,
                                                                    file->origin + stretch.first);
    }
    request->status = MHD_HTTP_PARTIAL_CONTENT;
    char *range = byte_range_format(request->range, shape_bytes(&file->array->shape));
    MHD_add_response_header(request->response, MHD_HTTP_HEADER_CONTENT_RANGE, range);
    free(range);
    return WQ_OK;
}

static enum status prepare_write(struct file_request *request, struct error *err)
{
    if (!byte_range_parse_content(header(request, MHD_HTTP_HEADER_CONTENT_RANGE), &request->range))
        return FAIL(err, WQ_MALFORMED, "send the header 'Content-Range: bytes FIRST-LAST/*'");
    return admit_range(request, true, err);
}

static enum status check_length(const struct file_request *request, bool is_right,
                                struct error *err)
{
    return is_right ? WQ_OK
                    : FAIL(err, WQ_MALFORMED, "the body should have %" PRIu64 " bytes",
                           request->range.count);
}

static enum status write_part(struct file_request *request, const char *bytes, size_t size,
                              struct error *err)
{
    TRY(check_length(request, size <= request->range.count - request->received, err));
    struct range part = {request->range.first + request->received, size};
    request->received += size;
    return grant_file_write(request->file, request->runs, part, bytes, err);
}

static enum status finish_write(struct file_request *request, struct error *err)
{
    TRY(check_length(request, request->received == request->range.count, err));
    grant_file_start_sync(request->file, request->runs, request->range);
    return WQ_OK;
}

static enum status tell_version(struct file_request *request, struct error *err)
{
    (void)err;
    respond(request, MHD_HTTP_OK, request->file->open.version);
    return WQ_OK;
}

static enum status check_file(struct file_request *request, struct error *err)
{
    return grant_file_check(request->file, err);
}

static enum status sync_file(struct file_request *request, struct error *err)
{
    return grant_file_sync(request->file, err);
}

static enum status check_room(struct file_request *request, struct error *err)
{
    uint64_t bytes = 0;
    TRY(query_number(request, "bytes", &bytes, err));
    return folder_check_room(request->grant->folder, bytes, err);
}

static const struct verb verbs[] = {
    {"GET", "", true, NULL, send_range},         {"PUT", "", true, prepare_write, finish_write},
    {"POST", "/open", true, NULL, tell_version}, {"POST", "/check", true, NULL, check_file},
    {"POST", "/sync", true, NULL, sync_file},    {"POST", "room", false, NULL, check_room},
};

/* `*path` moves past the attempt. */
static enum status authorise(struct file_request *request, const char **path, struct error *err)
{
    static const char scheme[] = "Bearer ";
    const char *offered = header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    char attempt[ID_SIZE] = "";
    int used = 0;
    if (sscanf(*path, "/attempts/%24[0-9a-f]/%n", attempt, &used) != 1 || used == 0)
        return FAIL(err, WQ_NOT_FOUND, "this port is for workers; the API is at --listen");
    *path += used;
    bool is_bearer = offered && strncmp(offered, scheme, strlen(scheme)) == 0;
    return grant_find(attempt, is_bearer ? offered + strlen(scheme) : "", &request->grant, err);
}

static enum status begin(struct file_request *request, const char *method, const char *path,
                         struct error *err)
{
    TRY(authorise(request, &path, err));
    uint64_t number = 0;
    bool of_file = byte_range_scan_number(&path, &number);
    for (const struct verb *verb = verbs; verb < verbs + COUNT_OF(verbs); verb++) {
        if (verb->of_file != of_file || strcmp(verb->method, method) != 0 ||
            strcmp(verb->suffix, path) != 0)
            continue;
        request->verb = verb;
        if (of_file)
            TRY(grant_file_get(request->grant, number, &request->file, err));
        return verb->prepare ? verb->prepare(request, err) : WQ_OK;
    }
    return FAIL(err, WQ_NOT_FOUND, "an attempt has no such route");
}

static enum MHD_Result reply(struct file_request *request)
{
    struct error *failure = &request->failure;
    if (failure->status != WQ_OK || request->verb->finish(request, failure) != WQ_OK) {
        char *text = json_take_text(json_pack("{s:o}", "error", error_to_json(failure)));
        respond(request, status_http(failure->status), text);
        free(text);
    } else if (!request->status) {
        respond(request, MHD_HTTP_OK, "");
    }
    if (!request->response)
        return MHD_NO;
    if (!request->grant || transfers_are_crowded(request->transfers))
        MHD_add_response_header(request->response, MHD_HTTP_HEADER_CONNECTION, "close");
    enum MHD_Result result =
        MHD_queue_response(request->connection, request->status, request->response);
    MHD_destroy_response(request->response);
    return result;
}

/* A worker that is sending its body sees a broken pipe, not our refusal, unless we read it all. */
static bool is_worth_draining(const struct file_request *request)
{
    const char *length = header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return length && strtoull(length, NULL, 10) <= MAX_BODY_BYTES;
}

enum MHD_Result file_request_advance(void *transfers, struct MHD_Connection *connection,
                                     const char *path, const char *method, const char *version,
                                     const char *body, size_t *body_bytes, void **state)
{
    (void)version;
    struct file_request *request = *state;
    if (!request) {
        request = *state = NEW(struct file_request);
        *request = (struct file_request){
            .transfers = transfers, .connection = connection, .began_ns = clock_steady_ns()};
        bool admitted = begin(request, method, path, &request->failure) == WQ_OK;
        if (!request->grant)
            MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT,
                                      (unsigned)STRANGER_S);
        return admitted || is_worth_draining(request) ? MHD_YES : reply(request);
    }
    if (*body_bytes == 0)
        return reply(request);
    if (request->failure.status == WQ_OK)
        write_part(request, body, *body_bytes, &request->failure);
    *body_bytes = 0;
    bool may_stay =
        request->grant || (double)(clock_steady_ns() - request->began_ns) < 1e9 * STRANGER_S;
    return may_stay ? MHD_YES : MHD_NO;
}

void file_request_complete(void *unused, struct MHD_Connection *connection, void **state,
                           enum MHD_RequestTerminationCode why)
{
    (void)unused, (void)connection, (void)why;
    struct file_request *request = *state;
    if (request && request->grant)
        grant_release(request->grant);
    free(request);
    *state = NULL;
}
