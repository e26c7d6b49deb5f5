#include "server/service/repeat.h"

#include <inttypes.h>
#include <string.h>

#include "proto/json.h"
#include "server/store/key_table.h"

/* A client that builds its request anew may space it or order its members otherwise. */
static bool is_same_json(struct job_text text, const struct job_request *stored)
{
    if (text.size == stored->body_bytes && memcmp(text.bytes, stored->body, text.size) == 0)
        return true;
    json_t *a = NULL;
    json_t *b = NULL;
    struct error ignored;
    bool same = spec_load(text.bytes, text.size, &a, &ignored) == WQ_OK &&
                spec_load(stored->body, stored->body_bytes, &b, &ignored) == WQ_OK &&
                json_equal(a, b);
    json_decref(a);
    json_decref(b);
    return same;
}

static const char *fingerprint_of(const json_t *files)
{
    return json_text_at(json_member(files, ATTACHMENTS_KEY), "fingerprint");
}

static bool is_same(const struct draft *draft, const struct job_request *stored)
{
    if (!*fingerprint_of(draft->files))
        return is_same_json(draft->text, stored);
    json_t *files = stored->files ? json_loads(stored->files, 0, NULL) : NULL;
    bool same = strcmp(fingerprint_of(draft->files), fingerprint_of(files)) == 0;
    json_decref(files);
    return same;
}

static enum status compare(struct database *database, const struct keyed_request *request,
                           const struct job_records *earlier, bool *same, struct error *err)
{
    for (size_t i = 0; *same && i < request->count; i++) {
        struct job_request stored = {0};
        enum status status = job_table_request(database, earlier->items[i].seq, &stored, err);
        *same = status == WQ_OK && is_same(&request->drafts[i], &stored);
        job_request_release(&stored);
        TRY(status);
    }
    return WQ_OK;
}

enum status repeat_find(struct database *database, const struct keyed_request *request,
                        struct job_records *earlier, struct error *err)
{
    struct key_row row = {0};
    job_records_release(earlier);
    TRY(key_table_get(database, request->owner, request->key, &row, err));
    if (row.job_count == 0)
        return WQ_OK;
    TRY(job_table_run(database, row.first_seq, row.job_count, earlier, err));
    if (earlier->count < (size_t)row.job_count)
        return FAIL(err, WQ_CONFLICT,
                    "the Idempotency-Key was used for %" PRId64
                    " jobs, of which only %zu are left: the rest have expired or been deleted. "
                    "To run them all again, use another key",
                    row.job_count, earlier->count);
    bool same = row.is_list == request->is_list && earlier->count == request->count;
    TRY(compare(database, request, earlier, &same, err));
    return same ? WQ_OK
                : FAIL(err, WQ_CONFLICT,
                       "the Idempotency-Key was used for another request, which gave job %s%s",
                       earlier->items[0].id, earlier->count > 1 ? " and others" : "");
}

enum status repeat_note(struct database *database, const struct keyed_request *request,
                        struct error *err)
{
    struct key_row row = {request->drafts[0].job->record.seq, (int64_t)request->count,
                          request->is_list};
    return key_table_insert(database, request->owner, request->key, &row, err);
}
