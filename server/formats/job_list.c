#include "server/formats/job_list.h"

#include <string.h>

#include "proto/base.h"
#include "proto/spec.h"

enum { UTF8_MAX_BYTES = 4 };

static const char *skip_space(const char *at)
{
    return at + strspn(at, " \t\r\n");
}

bool job_list_is_list(const char *body)
{
    return *skip_space(text_skip_mark(body)) == '[';
}

static enum status refuse_size(size_t size, struct error *err)
{
    return FAIL(err, WQ_TOO_LARGE,
                "a job has %zu bytes, and at most %d are allowed; upload large arrays to /v1/data",
                size, SPEC_MAX_BYTES);
}

/* The library counted from `from`. To have it read the whole instead would make a tree of all jobs,
 * which can take 80 times the memory of their text. */
static enum status refuse_text(const char *body, const char *from, json_error_t problem,
                               struct error *err)
{
    int column = 0;
    bool is_on_first_line = problem.line == 1;
    for (const char *at = text_skip_mark(body); at < from; at++) {
        problem.line += *at == '\n';
        column = *at == '\n' ? 0 : column + ((*at & 0xc0) != 0x80);
    }
    problem.column += is_on_first_line ? column : 0;
    return spec_refuse_syntax(&problem, err);
}

static enum status refuse_byte(const char *body, const char *at, const char *why, struct error *err)
{
    json_error_t problem = {.line = 1, .column = 1};
    text_copy(problem.text, sizeof problem.text, why);
    return refuse_text(body, at, problem, err);
}

static enum status refuse_long_item(size_t index, struct error *err)
{
    error_set(err, WQ_TOO_LARGE,
              "job %zu of the list has more than %d bytes; upload large arrays to /v1/data", index,
              SPEC_MAX_BYTES);
    return error_under_index(WQ_TOO_LARGE, err, index);
}

static enum status read_items(const char *body, size_t size,
                              void (*on_job)(void *, struct job_text, json_t *), void *context,
                              struct error *err)
{
    const char *end = body + size;
    const char *at = skip_space(skip_space(text_skip_mark(body)) + 1);
    for (size_t count = 0; count > 0 || *at != ']'; count++) {
        if (count == JOB_LIST_MAX_JOBS)
            return FAIL(err, WQ_TOO_LARGE, "a list may have at most %d jobs; send several",
                        JOB_LIST_MAX_JOBS);
        json_error_t read;
        json_t *request = json_loadb(at, min_u64((size_t)(end - at), SPEC_MAX_BYTES),
                                     SPEC_JSON_FLAGS | JSON_DISABLE_EOF_CHECK, &read);
        bool hit_limit =
            end - at > SPEC_MAX_BYTES && read.position > SPEC_MAX_BYTES - UTF8_MAX_BYTES;
        if (!request)
            return hit_limit ? refuse_long_item(count, err) : refuse_text(body, at, read, err);
        on_job(context, (struct job_text){at, (size_t)read.position}, request);
        json_decref(request);
        at = skip_space(at + read.position);
        if (*at != ',')
            break;
        at = skip_space(at + 1);
    }
    if (*at != ']')
        return refuse_byte(body, at, "',' or ']' expected", err);
    at = skip_space(at + 1);
    return at == end ? WQ_OK : refuse_byte(body, at, "end of file expected", err);
}

enum status job_list_read(const char *body, size_t size,
                          void (*on_job)(void *context, struct job_text text, json_t *request),
                          void *context, struct error *err)
{
    /* The library passes over one that follows a number, and a worker would stop at it. */
    if (strlen(body) < size)
        return refuse_byte(body, body + strlen(body), "it holds a NUL byte", err);
    if (job_list_is_list(body))
        return read_items(body, size, on_job, context, err);
    if (size > SPEC_MAX_BYTES)
        return refuse_size(size, err);
    json_t *request = NULL;
    TRY(spec_load(body, size, &request, err));
    on_job(context, (struct job_text){body, size}, request);
    json_decref(request);
    return WQ_OK;
}
