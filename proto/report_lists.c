/* Listings as tables, a row for each item. */
#include <stdlib.h>

#include "proto/base.h"
#include "proto/cells.h"
#include "proto/json.h"
#include "proto/report.h"
#include "proto/report_parts.h"

/* `cells` has its heading. */
static void print_table(FILE *out, struct cells *cells, const json_t *items,
                        void (*add)(struct cells *, const json_t *))
{
    for (size_t i = 0; i < json_array_size(items); i++)
        add(cells, json_array_get(items, i));
    cells_finish(cells, out);
}

static void print_cursor(FILE *out, const json_t *reply)
{
    if (json_member(reply, "next"))
        fprintf(out, "There are more, after=%s\n", json_text_at(reply, "next"));
}

/* To the second. */
static struct cell date(const json_t *object, const char *key)
{
    struct cell cell;
    snprintf(cell.text, sizeof cell.text, "%.19sZ", json_text_at(object, key));
    return cell;
}

static char *join_labels(json_t *labels)
{
    struct text text;
    FILE *out = text_open(&text);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (labels, key, value)
        fprintf(out, "%s%s=%s", ftell(out) ? " " : "", key, json_string_value(value));
    return text_take(&text);
}

static void add_job(struct cells *cells, const json_t *job)
{
    const json_t *why =
        json_member(job, "error") ? json_member(job, "error") : json_member(job, "reason");
    char *state = text_format("%s%s%s", json_text_at(job, "state"), why ? ": " : "",
                              json_text_at(why, "code"));
    char *labels = join_labels(json_member(job, "labels"));
    CELLS_ADD(cells, json_text_at(job, "id"), state,
              json_member(job, "op") ? json_text_at(job, "op") : "steps", cell_word(job, "user"),
              cell_figure(job, "gpus", 1, 0, "").text, date(job, "submitted_at").text,
              cell_duration(json_member(job, "metrics"), "run_s").text, labels);
    free(labels);
    free(state);
}

void report_jobs(FILE *out, const json_t *reply)
{
    struct cells cells = {.alignments = "llllrlrl"};
    CELLS_ADD(&cells, "job", "state", "op", "user", "gpus", "submitted", "ran", "labels");
    print_table(out, &cells, json_member(reply, "jobs"), add_job);
    const char *before = "\n";
    const char *state = NULL;
    json_t *count = NULL;
    json_object_foreach (json_member(reply, "counts"), state, count) {
        fprintf(out, "%s%.0f %s", before, json_number_value(count), state);
        before = ", ";
    }
    fputc('\n', out);
    print_cursor(out, reply);
}

static void add_worker(struct cells *cells, const json_t *worker)
{
    const json_t *gpu = json_member(worker, "gpu");
    CELLS_ADD(cells, json_text_at(worker, "pool"), cell_figure(worker, "rank", 1, 0, "").text,
              json_text_at(worker, "host"), json_text_at(worker, "state"),
              json_text_at(worker, "backend"), cell_word(gpu, "name"),
              cell_of_bytes(figure_at(worker, "memory_bytes")).text,
              cell_figure(gpu, "peak_bytes_per_s", 1e-9, 0, "").text,
              cell_word(worker, "slurm_job"));
}

void report_workers(FILE *out, const json_t *reply)
{
    struct cells cells = {.alignments = "lrllllrrl"};
    CELLS_ADD(&cells, "pool", "rank", "host", "state", "backend", "gpu", "memory", "peak GB/s",
              "slurm job");
    print_table(out, &cells, json_member(reply, "workers"), add_worker);
    if (json_array_size(json_member(reply, "workers")) == 0)
        fputs("No worker is connected, so jobs will wait.\n", out);
}

char *report_content(const json_t *data)
{
    if (!json_member(data, "shape"))
        return text_format("%sgraph, %.0f vertices, %.0f edges",
                           json_is_true(json_member(data, "weighted")) ? "weighted " : "",
                           json_number_at(data, "vertices"), json_number_at(data, "edges"));
    char *shape = json_dumps(json_member(data, "shape"), JSON_ENCODE_ANY);
    char *text = text_format("%s %s", json_text_at(data, "dtype"), shape);
    free(shape);
    return text;
}

static void add_data(struct cells *cells, const json_t *data)
{
    char *content = report_content(data);
    CELLS_ADD(cells, json_text_at(data, "id"), content,
              cell_of_bytes(figure_at(data, "bytes")).text, cell_word(data, "user"),
              date(data, "created_at").text);
    free(content);
}

void report_data(FILE *out, const json_t *reply)
{
    struct cells cells = {.alignments = "llrll"};
    CELLS_ADD(&cells, "data", "holds", "size", "user", "created");
    if (json_member(reply, "id"))
        add_data(&cells, reply);
    print_table(out, &cells, json_member(reply, "data"), add_data);
    report_warnings(out, reply);
    print_cursor(out, reply);
}

static void add_op(struct cells *cells, const json_t *op)
{
    CELLS_ADD(cells, json_text_at(op, "name"), json_text_at(op, "summary"));
}

void report_ops(FILE *out, const json_t *reply)
{
    struct cells cells = {.alignments = "ll"};
    CELLS_ADD(&cells, "op", "what it does");
    print_table(out, &cells, json_member(reply, "ops"), add_op);
}

static void add_token(struct cells *cells, const json_t *token)
{
    CELLS_ADD(cells, json_text_at(token, "id"), json_text_at(token, "user"),
              json_text_at(token, "role"), date(token, "created_at").text);
}

void report_tokens(FILE *out, const json_t *reply)
{
    struct cells cells = {.alignments = "llll"};
    CELLS_ADD(&cells, "id", "user", "role", "created");
    print_table(out, &cells, json_member(reply, "tokens"), add_token);
}

static struct cell count_of(double count)
{
    struct cell cell;
    snprintf(cell.text, sizeof cell.text, "%.0f", count);
    return cell;
}

static char *describe_use(const json_t *user, const char *key, struct cell (*show)(double))
{
    double quota = json_number_at(json_member(user, "quota"), key);
    return text_format("%s%s%s", show(json_number_at(json_member(user, "used"), key)).text,
                       quota > 0 ? " of " : "", quota > 0 ? show(quota).text : "");
}

static void add_user(struct cells *cells, const json_t *user)
{
    char *uses[] = {describe_use(user, "jobs", count_of),
                    describe_use(user, "stored_bytes", cell_of_bytes),
                    describe_use(user, "run_s", cell_of_seconds)};
    CELLS_ADD(cells, json_text_at(user, "name"), uses[0], uses[1], uses[2]);
    for (size_t i = 0; i < COUNT_OF(uses); i++)
        free(uses[i]);
}

void report_users(FILE *out, const json_t *reply)
{
    struct cells cells = {.alignments = "llll"};
    CELLS_ADD(&cells, "user", "live jobs", "stored", "run today");
    print_table(out, &cells, json_member(reply, "users"), add_user);
}
