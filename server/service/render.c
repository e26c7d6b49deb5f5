#include "server/service/render.h"

#include <inttypes.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "proto/graph_file.h"
#include "server/formats/json_values.h"

enum { MAX_VALUES_IN_REPLY = 1024 };

/* For our own words and ids, which need no escaping. */
static void put_word(FILE *out, const char *key, const char *word)
{
    if (word && *word)
        fprintf(out, ",\"%s\":\"%s\"", key, word);
    else
        fprintf(out, ",\"%s\":null", key);
}

static void put_json(FILE *out, const char *key, const char *json, const char *otherwise)
{
    fprintf(out, ",\"%s\":%s", key, json ? json : otherwise);
}

static void put_time(FILE *out, const char *key, int64_t wall_us)
{
    char text[CLOCK_TEXT_SIZE];
    put_word(out, key, wall_us ? clock_format(wall_us, text) : NULL);
}

static void put_reason(FILE *out, const struct job_record *record, const struct cluster *cluster)
{
    if (record->state != JOB_QUEUED) {
        put_word(out, "reason", NULL);
        return;
    }
    struct need need =
        cluster_resolve(cluster, (struct need){record->wanted_backend, record->user_code});
    enum backend backend = need.backend;
    size_t largest = cluster_largest_gang(cluster, need);
    fputs(",\"reason\":{\"code\":", out);
    if (*record->awaited)
        fprintf(out, "\"dependency\",\"message\":\"waiting for job %s", record->awaited);
    else if (largest == 0 && cluster_largest_gang(cluster, (struct need){.backend = backend}) > 0)
        fputs("\"user_code_off\",\"message\":\"no worker for this job may compile users' code; in "
              "/v1/workers, each one's user_code_off says why",
              out);
    else if (largest == 0 && cluster_has(cluster, backend))
        fputs("\"no_workers\",\"message\":\"every worker that could run the job is draining", out);
    else if (backend == BACKEND_AUTO)
        fputs("\"no_workers\",\"message\":\"no worker is connected", out);
    else if (largest == 0)
        fprintf(out, "\"no_workers\",\"message\":\"no %s worker is connected",
                backend_names[backend]);
    else if ((int64_t)largest < record->gpus)
        fprintf(out,
                "\"pool_too_small\",\"message\":\"the job needs %" PRId64
                " gpus in one pool, and the largest %s pool has %zu",
                record->gpus, backend_names[backend], largest);
    else
        fprintf(out,
                "\"workers_busy\",\"message\":\"waiting for %" PRId64 " %s worker%s to be free",
                record->gpus, backend_names[backend], record->gpus > 1 ? "s" : "");
    fputs("\"}", out);
}

void render_job_to(FILE *out, const struct job_record *record, const struct cluster *cluster)
{
    fprintf(out, "{\"id\":\"%s\"", record->id);
    put_word(out, "op", record->op);
    put_word(out, "state", job_state_names[record->state]);
    put_reason(out, record, cluster);
    put_json(out, "error", record->error, "null");
    fprintf(out, ",\"gpus\":%" PRId64 ",\"priority\":%" PRId64 ",\"attempts\":%" PRId64,
            record->gpus, record->priority, record->attempts);
    put_json(out, "labels", record->labels, "{}");
    put_word(out, "backend",
             record->backend == BACKEND_AUTO ? NULL : backend_names[record->backend]);
    put_json(out, "workers", record->workers, "[]");
    put_time(out, "submitted_at", record->submitted_us);
    put_time(out, "started_at", record->started_us);
    put_time(out, "finished_at", record->finished_us);
    put_word(out, "expires_at", NULL);
    put_json(out, "outputs", record->outputs, "{}");
    put_json(out, "warnings", record->warnings, "[]");
    put_json(out, "info", record->info, "{}");
    put_json(out, "log", record->log, "\"\"");
    put_json(out, "metrics", record->metrics, "null");
    fputc('}', out);
}

char *render_job(const struct job_record *record, const struct cluster *cluster)
{
    struct text text;
    render_job_to(text_open(&text), record, cluster);
    return text_take(&text);
}

static void put_array(FILE *out, const struct data_row *row)
{
    if (*row->graph_id)
        put_word(out, "graph", row->graph_id);
    fputc(',', out);
    json_shape_print(out, &row->shape);
}

char *render_outputs(const struct data_rows *outputs)
{
    struct text text;
    FILE *out = text_open(&text);
    fputc('{', out);
    for (size_t i = 0; i < outputs->count; i++) {
        const struct data_row *row = &outputs->items[i];
        fprintf(out, "%s\"%s\":{\"data\":\"%s\"", i ? "," : "", row->name, row->id);
        put_array(out, row);
        uint64_t cells = json_values_cells(&row->shape);
        if (cells <= MAX_VALUES_IN_REPLY) {
            fputs(",\"values\":", out);
            json_values_print(out, &row->shape, row->bytes, (struct range){0, cells});
        }
        fputc('}', out);
    }
    fputc('}', out);
    return text_take(&text);
}

void render_data_to(FILE *out, const struct data_row *row)
{
    fprintf(out, "{\"id\":\"%s\"", row->id);
    put_word(out, "kind", row->is_graph ? "graph" : "array");
    if (row->is_graph)
        fprintf(out, ",\"vertices\":%" PRIu64 ",\"edges\":%" PRIu64 ",\"weighted\":%s",
                row->facts.vertices, row->facts.edges, row->facts.weighted ? "true" : "false");
    else
        put_array(out, row);
    fprintf(out, ",\"bytes\":%" PRIu64,
            row->is_graph ? graph_label_offsets(&row->facts).end : shape_bytes(&row->shape));
    put_time(out, "created_at", row->created_us);
    put_word(out, "job", row->job_id);
    put_json(out, "warnings", row->warnings, "[]");
    fputc('}', out);
}

char *render_data(const struct data_row *row)
{
    struct text text;
    render_data_to(text_open(&text), row);
    return text_take(&text);
}

char *render_deleted(const char *id)
{
    return text_format("{\"id\":\"%s\",\"deleted\":true}", id);
}

void render_cursor_to(FILE *out, int64_t last_seq)
{
    char cursor[24] = "";
    if (last_seq)
        snprintf(cursor, sizeof cursor, "%" PRId64, last_seq);
    put_word(out, "next", cursor);
}
