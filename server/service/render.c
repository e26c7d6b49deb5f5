#include "server/service/render.h"

#include <inttypes.h>
#include <stdlib.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "proto/graph_file.h"
#include "proto/json.h"
#include "server/formats/json_values.h"
#include "server/service/reason.h"

enum { MAX_VALUES_IN_REPLY = 1024, MAX_NUMBER_BYTES = sizeof "-2.2250738585072014e-308" };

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

static void put_job(FILE *out, const struct job_record *record, const struct service *service)
{
    fprintf(out, "{\"id\":\"%s\"", record->id);
    put_word(out, "op", record->op);
    put_word(out, "state", job_state_names[record->state]);
    fputs(",\"reason\":", out);
    reason_print(out, record, service);
    put_json(out, "error", record->error, "null");
    json_print_lossy_string(out, ",\"user\":", record->owner);
    fprintf(out, ",\"gpus\":%" PRId64 ",\"priority\":%" PRId64 ",\"attempts\":%" PRId64,
            record->gpus, record->priority, record->attempts);
    put_json(out, "labels", record->labels, "{}");
    put_word(out, "backend",
             record->backend == BACKEND_AUTO ? NULL : backend_names[record->backend]);
    put_json(out, "workers", record->workers, "[]");
    put_time(out, "submitted_at", record->submitted_us);
    put_time(out, "started_at", record->started_us);
    put_time(out, "finished_at", record->finished_us);
    bool expires = record_has_ended(record) && service->keep_for_us > 0;
    put_time(out, "expires_at", expires ? record->finished_us + service->keep_for_us : 0);
    put_json(out, "outputs", record->outputs, "{}");
    put_json(out, "warnings", record->warnings, "[]");
    put_json(out, "info", record->info, "{}");
    put_json(out, "log", record->log, "\"\"");
    put_json(out, "metrics", record->metrics, "null");
    fputc('}', out);
}

/* An error's message, like a log or a warning, may quote the source or the data. */
static char *error_without_message(const char *error)
{
    json_t *shown = json_loads(error, 0, NULL);
    json_object_set_new(shown, "message", json_string("only the job's user and admins see why"));
    return json_take_text(shown);
}

void render_job_to(FILE *out, const struct job_record *record, const struct service *service,
                   enum role role)
{
    if (role != ROLE_VIEWER) {
        put_job(out, record, service);
        return;
    }
    struct job_record shown = *record;
    shown.outputs = shown.info = shown.log = shown.warnings = NULL;
    shown.error = record->error ? error_without_message(record->error) : NULL;
    put_job(out, &shown, service);
    free(shown.error);
}

char *render_job(const struct job_record *record, const struct service *service, enum role role)
{
    struct text text;
    render_job_to(text_open(&text), record, service, role);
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

uint64_t render_values_bytes(const struct shape *shape)
{
    uint64_t cells = json_values_cells(shape);
    uint64_t brackets = 2 * (uint64_t)shape->ndim;
    return cells <= MAX_VALUES_IN_REPLY ? cells * (MAX_NUMBER_BYTES + brackets) : 0;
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
    json_print_lossy_string(out, ",\"user\":", row->owner);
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
