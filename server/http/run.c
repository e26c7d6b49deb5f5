#include "server/http/run.h"

#include <stdlib.h>
#include <string.h>

#include "proto/json.h"
#include "server/http/query.h"
#include "server/http/reply.h"
#include "server/service/data.h"

/* All of a response's headers must fit libmicrohttpd's 32 KiB, and a proxy's 4. */
enum { DEFAULT_WAIT_S = 600, MAX_WARNINGS_BYTES = 3000 };

/* `names` ends with NULL. */
static enum status pick_output(const struct request *request, const char *const *names, int *index,
                               struct error *err)
{
    *index = 0;
    if (!names[0])
        return FAIL(err, WQ_INVALID, "the job keeps no output to reply with; send it to /v1/jobs");
    if (request->output)
        return names_pick(names, "output", request->output, index, err);
    if (names[1])
        return FAIL(err, WQ_INVALID,
                    "the job has several outputs, so the query must name one, as in output=%s or "
                    "output=%s",
                    names[0], names[1]);
    return WQ_OK;
}

static enum status vet(struct asker *asker, const struct plan *plan, struct error *err)
{
    const struct request *request = request_of(asker);
    const char **names = alloc_zeroed(plan->output_count + 1, sizeof *names);
    for (size_t o = 0; o < plan->output_count; o++)
        names[o] = plan->outputs[o].name;
    int index = 0;
    enum status status = pick_output(request, names, &index, err);
    free(names);
    TRY(status);
    struct open_array output = {.shape = plan->arrays[plan->outputs[index].array].shape};
    const struct export_format *format = NULL;
    return export_choose(request->wish, &output, &format, err);
}

/* A repeat is not vetted, and may ask for another output than the first request did. */
static enum status send_output(struct request *request, struct error *err)
{
    json_t *outputs = json_member(request->job, "outputs");
    const char **names = alloc_zeroed(json_object_size(outputs) + 1, sizeof *names);
    size_t count = 0;
    const char *name = NULL;
    json_t *output = NULL;
    json_object_foreach (outputs, name, output)
        names[count++] = name;
    int index = 0;
    enum status status = pick_output(request, names, &index, err);
    if (status == WQ_OK)
        data_open_output(&request->asker, json_text_at(request->job, "id"), names[index]);
    free(names);
    return status;
}

static enum status reply_to_job(struct request *request, struct error *err)
{
    const char *id = json_text_at(request->job, "id");
    const char *state = json_text_at(request->job, "state");
    const json_t *reason = json_member(request->job, "reason");
    switch (names_find(job_state_names, state)) {
    case JOB_SUCCEEDED:
        return send_output(request, err);
    case JOB_FAILED:
        error_from_json(json_member(request->job, "error"), err);
        return error_status(err);
    case JOB_CANCELLED:
        return FAIL(err, WQ_CANCELLED, "job %s was cancelled", id);
    default:
        if (request->asker.is_hurried)
            return FAIL(err, WQ_UNAVAILABLE,
                        "the daemon is stopping; job %s is stored, and goes on at /v1/jobs/%s once "
                        "it is back",
                        id, id);
        return FAIL(err, WQ_WAIT_ENDED,
                    "job %s is still %s after %g s%s%s; it goes on, at /v1/jobs/%s", id, state,
                    request->terms.wait_s, reason ? ": " : "", json_text_at(reason, "message"), id);
    }
}

static void job_answered(struct asker *asker, const struct error *failure, char *text)
{
    struct request *request = request_of(asker);
    struct error err;
    asker->answer = reply_answer;
    if (failure) {
        reply_error(request, failure);
        return;
    }
    request->job = json_loads(text, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    free(text);
    if (reply_to_job(request, &err) != WQ_OK)
        reply_error(request, &err);
}

enum status run_prepare(struct request *request, struct error *err)
{
    request->asker.answer = job_answered;
    request->terms = (struct submit_terms){.wait_s = DEFAULT_WAIT_S, .vet = vet};
    request->output = query_text(request, "output");
    TRY(query_export(request, err));
    return query_wait(request, &request->terms.wait_s, err);
}

/* A JSON list in printable ASCII, since a warning may quote a user's file. */
static char *list_warnings(const json_t *warnings)
{
    struct text text;
    FILE *out = text_open(&text);
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        char *item = json_dumps(json_array_get(warnings, i), JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
        bool fits = (size_t)ftell(out) + strlen(item) <= MAX_WARNINGS_BYTES;
        fprintf(out, "%c%s", i ? ',' : '[', fits ? item : "");
        free(item);
        if (!fits) {
            fprintf(out, "\"the job lists %zu more\"", json_array_size(warnings) - i);
            break;
        }
    }
    fputc(']', out);
    char *list = text_take(&text);
    for (char *at = strchr(list, 0x7f); at; at = strchr(at, 0x7f))
        *at = '?';
    return list;
}

void run_add_headers(struct request *request)
{
    MHD_add_response_header(request->response, "Warpq-Job", json_text_at(request->job, "id"));
    const json_t *warnings = json_member(request->job, "warnings");
    if (json_array_size(warnings) == 0)
        return;
    char *list = list_warnings(warnings);
    MHD_add_response_header(request->response, "Warpq-Warnings", list);
    free(list);
}
