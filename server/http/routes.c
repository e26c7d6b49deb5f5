#include "server/http/routes.h"

#include <stdlib.h>
#include <string.h>

#include "proto/reference.h"
#include "server/http/auth.h"
#include "server/http/body.h"
#include "server/http/dashboard.h"
#include "server/http/query.h"
#include "server/http/reply.h"
#include "server/http/run.h"
#include "server/http/specification.h"
#include "server/service/accounts.h"
#include "server/service/backup.h"
#include "server/service/cancel_all.h"
#include "server/service/data.h"
#include "server/service/form.h"
#include "server/service/jobs.h"
#include "server/service/listing.h"
#include "server/service/repeat.h"
#include "server/service/status.h"
#include "server/service/submit.h"
#include "server/service/tokens.h"
#include "server/service/upload.h"
#include "server/service/worker.h"

static enum status read_key(struct request *request, struct error *err)
{
    const char *key = request->terms.key = request_header(request, "Idempotency-Key");
    if (key && (!*key || strlen(key) > REPEAT_MAX_KEY_BYTES))
        return FAIL(err, WQ_INVALID, "the Idempotency-Key has %zu bytes; it may have from 1 to %d",
                    strlen(key), REPEAT_MAX_KEY_BYTES);
    return WQ_OK;
}

static enum status prepare_jobs(struct request *request, struct error *err)
{
    TRY(query_wait(request, &request->terms.wait_s, err));
    return read_key(request, err);
}

static enum status prepare_run(struct request *request, struct error *err)
{
    TRY(run_prepare(request, err));
    return read_key(request, err);
}

static enum status post_job(struct request *request, struct error *err)
{
    (void)err;
    struct spool *form = body_take_spool(request);
    if (form)
        form_submit(&request->asker, form, request->terms);
    else
        submit_jobs(&request->asker, request->body.bytes, request->body.length, request->terms);
    return WQ_OK;
}

static enum status get_job(struct request *request, struct error *err)
{
    double wait_s = 0;
    TRY(query_wait(request, &wait_s, err));
    jobs_get(&request->asker, request->words[0], wait_s);
    return WQ_OK;
}

static enum status get_jobs(struct request *request, struct error *err)
{
    struct job_filter filter;
    struct page page;
    double wait_s = 0;
    TRY(query_wait(request, &wait_s, err));
    TRY(query_job_filter(request, &filter, err));
    TRY(query_page(request, &page, err));
    listing_begin(&request->asker, &filter, page, wait_s);
    return WQ_OK;
}

static enum status cancel_jobs(struct request *request, struct error *err)
{
    struct job_filter filter;
    TRY(query_job_filter(request, &filter, err));
    if (filter.label_count == 0 && !query_text(request, "user"))
        return FAIL(err, WQ_INVALID, "say which jobs to cancel, with label=KEY=VALUE or user=NAME");
    cancel_all(&request->asker, filter);
    return WQ_OK;
}

static enum status get_output(struct request *request, struct error *err)
{
    TRY(query_export(request, err));
    data_open_output(&request->asker, request->words[0], request->words[1]);
    return WQ_OK;
}

static enum status get_content(struct request *request, struct error *err)
{
    TRY(query_export(request, err));
    data_open(&request->asker, request->words[0]);
    return WQ_OK;
}

static enum status get_vertices(struct request *request, struct error *err)
{
    (void)err;
    request->wish.format = &export_vertices;
    data_open_graph(&request->asker, request->words[0]);
    return WQ_OK;
}

static enum status put_data(struct request *request, struct error *err)
{
    (void)err;
    upload_store(&request->asker, body_take_spool(request), request->options);
    return WQ_OK;
}

static enum status get_uploads(struct request *request, struct error *err)
{
    struct page page;
    TRY(query_page(request, &page, err));
    TRY(query_owner(request, &request->asker.scope, err));
    data_list(&request->asker, page);
    return WQ_OK;
}

/* A route that only passes the id in its path to the service. */
static enum status by_id(struct request *request, struct error *err)
{
    (void)err;
    request->route->serve_id(&request->asker, request->words[0]);
    return WQ_OK;
}

static enum status get_ops(struct request *request, struct error *err)
{
    (void)err;
    reply_text(request, status_describe_ops());
    return WQ_OK;
}

static enum status get_occupancy(struct request *request, struct error *err)
{
    const struct arch *arch = NULL;
    struct demand demand;
    TRY(query_launch(request, &arch, &demand, err));
    reply_text(request, status_describe_occupancy(arch, demand));
    return WQ_OK;
}

static enum status get_workers(struct request *request, struct error *err)
{
    (void)err;
    reply_text(request, workers_describe(request->asker.service));
    return WQ_OK;
}

static enum status get_me(struct request *request, struct error *err)
{
    (void)err;
    reply_text(request, accounts_describe_asker(&request->asker));
    return WQ_OK;
}

static enum status post_token(struct request *request, struct error *err)
{
    return tokens_create(&request->asker, request->body.bytes, request->body.length, err);
}

static enum status get_tokens(struct request *request, struct error *err)
{
    (void)err;
    reply_text(request, tokens_describe(request->asker.service));
    return WQ_OK;
}

static void token_revoked(struct asker *asker, const struct error *failure, char *text)
{
    auth_end_revoked_waits(request_of(asker)->http);
    reply_answer(asker, failure, text);
}

static void revoke_token(struct asker *asker, const char *id)
{
    asker->answer = token_revoked;
    tokens_revoke(asker, id);
}

static enum status get_users(struct request *request, struct error *err)
{
    (void)err;
    reply_text(request, accounts_describe(&request->asker));
    return WQ_OK;
}

static enum status put_quota(struct request *request, struct error *err)
{
    return accounts_set_quota(&request->asker, request->words[0], request->body.bytes,
                              request->body.length, err);
}

static enum status post_backup(struct request *request, struct error *err)
{
    (void)err;
    backup_make(&request->asker);
    return WQ_OK;
}

static enum status get_health(struct request *request, struct error *err)
{
    (void)err;
    reply_text(request, text_duplicate("{\"status\":\"ok\",\"version\":\"" WARPQ_VERSION "\"}"));
    return WQ_OK;
}

static enum status get_readiness(struct request *request, struct error *err)
{
    TRY(status_check_ready(request->asker.service, err));
    return get_health(request, err);
}

static enum status get_metrics(struct request *request, struct error *err)
{
    (void)err;
    status_scrape(&request->asker);
    return WQ_OK;
}

#define REPORTS(kind) .has_report = true, .report = REPORT_##kind
#define UPLOAD                                                                                     \
    put_data, query_import_options, .query = {UPLOAD_OPTIONS}, .creates = true, .body = BODY_FILE

const struct route routes[] = {
    {"POST", "/v1/jobs", post_job, prepare_jobs, .query = {"wait", "format"}, .creates = true,
     .body = BODY_JOBS, REPORTS(JOB)},
    {"POST", "/v1/run", post_job, prepare_run, .query = {"wait", "format", "output", "top"},
     .body = BODY_JOBS},
    {"GET", "/v1/jobs", get_jobs,
     .query = {"state", "op", "label", "user", "limit", "after", "wait", "format"},
     .access = ACCESS_VIEWERS, REPORTS(JOBS)},
    {"POST", "/v1/jobs/cancel", cancel_jobs, .query = {"label", "state", "op", "user"}},
    {"GET", "/v1/jobs/*", get_job, .query = {"wait", "format"}, .access = ACCESS_VIEWERS,
     REPORTS(JOB)},
    {"DELETE", "/v1/jobs/*", by_id, .serve_id = jobs_delete},
    {"POST", "/v1/jobs/*/cancel", by_id, .serve_id = jobs_cancel},
    {"GET", "/v1/jobs/*/trace", by_id, .serve_id = jobs_trace, .access = ACCESS_VIEWERS},
    {"GET", "/v1/jobs/*/outputs/*", get_output, .query = {"format", "top"}},
    {"POST", "/v1/data", UPLOAD},
    {"PUT", "/v1/data", UPLOAD},
    /* To a URL that ends in a slash, curl -T adds the file's name. */
    {"PUT", "/v1/data/*", UPLOAD},
    {"GET", "/v1/data", get_uploads, .query = {"user", "limit", "after", "format"}, REPORTS(DATA)},
    {"GET", "/v1/data/*", by_id, .serve_id = data_describe},
    {"DELETE", "/v1/data/*", by_id, .serve_id = data_delete},
    {"GET", "/v1/data/*/content", get_content, .query = {"format", "top"}},
    {"GET", "/v1/data/*/vertices", get_vertices, .query = {NULL}},
    {"GET", "/v1/ops", get_ops, .query = {"format"}, .access = ACCESS_VIEWERS, REPORTS(OPS)},
    {"GET", "/v1/occupancy", get_occupancy,
     .query = {"arch", "threads", "registers", "shared_bytes"}, .access = ACCESS_VIEWERS},
    {"GET", "/v1/workers", get_workers, .query = {"format"}, .access = ACCESS_VIEWERS,
     REPORTS(WORKERS)},
    {"GET", "/v1/me", get_me, .access = ACCESS_VIEWERS},
    {"POST", "/v1/tokens", post_token, .access = ACCESS_ADMINS, .creates = true,
     .body = BODY_FIELDS},
    {"GET", "/v1/tokens", get_tokens, .query = {"format"}, .access = ACCESS_ADMINS,
     REPORTS(TOKENS)},
    {"DELETE", "/v1/tokens/*", by_id, .serve_id = revoke_token, .access = ACCESS_ADMINS},
    {"GET", "/v1/users", get_users, .query = {"format"}, .access = ACCESS_VIEWERS, REPORTS(USERS)},
    {"PUT", "/v1/users/*/quota", put_quota, .access = ACCESS_ADMINS, .body = BODY_FIELDS},
    {"POST", "/v1/backup", post_backup, .access = ACCESS_ADMINS, .creates = true},
    {"GET", "/healthz", get_health, .access = ACCESS_PUBLIC},
    {"GET", "/readyz", get_readiness, .access = ACCESS_PUBLIC},
    {"GET", "/metrics", get_metrics, .access = ACCESS_PUBLIC,
     .media_type = "text/plain; version=0.0.4; charset=utf-8"},
    {"GET", "/openapi.json", specification_serve, .access = ACCESS_PUBLIC},
    {"GET", "/", dashboard_serve, .access = ACCESS_PUBLIC},
    {"GET", "/static/*", dashboard_serve, .access = ACCESS_PUBLIC},
    {0},
};

/* Copies the wildcards' segments into `words`, unless that is NULL. */
static bool path_matches(const char *pattern, const char *path, char **words)
{
    for (; *pattern; pattern++) {
        size_t length = *pattern == '*' ? strcspn(path, "/") : *pattern == *path;
        if (length == 0)
            return false;
        if (*pattern == '*' && words)
            *words++ = text_format("%.*s", (int)length, path);
        path += length;
    }
    return !*path || strcmp(path, "/") == 0;
}

enum status route_find(struct request *request, const char *method, const char *path,
                       struct error *err)
{
    const char *wanted = strcmp(method, "HEAD") == 0 ? "GET" : method;
    size_t used = 0;
    bool is_named = false; /* Then it is no id. Such a route stands before those with a wildcard. */
    for (const struct route *route = routes; route->method; route++) {
        bool has_wildcard = strchr(route->path, '*');
        if (!path_matches(route->path, path, NULL) || (is_named && has_wildcard))
            continue;
        is_named = !has_wildcard;
        if (strcmp(route->method, wanted) == 0) {
            request->route = route;
            path_matches(route->path, path, request->words);
            return WQ_OK;
        }
        used += (size_t)snprintf(request->allowed + used, sizeof request->allowed - used, "%s%s",
                                 used ? ", " : "", route->method);
    }
    if (used > 0)
        return FAIL(err, WQ_BAD_METHOD, "%.100s takes %s, not %.20s", path, request->allowed,
                    method);
    return FAIL(err, WQ_NOT_FOUND, "there is no route %.100s", path);
}
