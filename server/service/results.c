#include "server/service/results.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/figures.h"
#include "proto/json.h"
#include "proto/utf8.h"

/* Of a whole job. A member cuts its own log far sooner. */
enum { MAX_LOG_BYTES = 4 << 20, MAX_INFO_BYTES = 4 << 20 };

static enum status take_rows(const struct message *done, int member, int members,
                             struct data_rows *outputs, struct error *err)
{
    struct figures figures = figures_of(done);
    size_t at = 0;
    for (size_t o = 0; o < outputs->count; o++) {
        struct data_row *row = &outputs->items[o];
        struct range share = shape_share_bytes(&row->shape, member, members);
        if (!row->bytes || share.count == 0)
            continue;
        if (share.count > figures.output_bytes - at)
            return FAIL(err, WQ_INTERNAL, "member %d did not send its rows of '%s'", member,
                        row->name);
        memcpy((char *)row->bytes + share.first, figures.outputs + at, share.count);
        at += share.count;
    }
    return WQ_OK;
}

struct data_rows results_prepare(const struct job *job)
{
    struct data_rows outputs = {alloc_zeroed(job->output_count, sizeof *outputs.items),
                                job->output_count};
    for (size_t o = 0; o < job->output_count; o++) {
        struct data_row *row = &outputs.items[o];
        id_generate(row->id);
        text_copy(row->name, sizeof row->name, job->outputs[o].name);
        row->shape = job->outputs[o].shape;
        text_copy(row->graph_id, sizeof row->graph_id, job->outputs[o].graph_id);
        if (shape_is_small(&row->shape))
            row->bytes = alloc_zeroed(1, shape_bytes(&row->shape));
    }
    return outputs;
}

enum status results_take_rows(const struct message *dones, int members, struct data_rows *outputs,
                              struct error *err)
{
    for (int m = 0; m < members; m++)
        TRY(take_rows(&dones[m], m, members, outputs, err));
    return WQ_OK;
}

static json_int_t wrapping_sum(json_int_t a, json_int_t b)
{
    json_int_t sum = 0;
    (void)__builtin_add_overflow(a, b, &sum);
    return sum;
}

/* Adds figure to figure through two like trees. A sum with an unmeasured part is unmeasured. */
static void add_figures(json_t *total, const json_t *part)
{
    const char *key = NULL;
    json_t *sum = NULL;
    json_object_foreach (total, key, sum) {
        const json_t *added = json_member(part, key);
        if (!added)
            json_object_set_new(total, key, json_null());
        else if (json_is_integer(sum))
            json_integer_set(sum, wrapping_sum(json_integer_value(sum), json_integer_value(added)));
        else if (json_is_real(sum))
            json_real_set(sum, json_real_value(sum) + json_number_value(added));
        else
            add_figures(sum, added);
    }
}

static void add_member(json_t *total, json_t *part)
{
    static const char *const summed[] = {"stages", "transfers", "cache"};
    static const char *const reasons[] = {"unmeasured", "unprofiled"};
    for (size_t i = 0; i < COUNT_OF(summed); i++)
        add_figures(json_member(total, summed[i]), json_member(part, summed[i]));
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (!json_member(total, reasons[i]) && json_member(part, reasons[i]))
            json_object_set(total, reasons[i], json_member(part, reasons[i]));
    json_array_extend(json_member(total, "kernels"), json_member(part, "kernels"));
    json_decref(part);
}

static char *join_metrics(const struct message *dones, int members)
{
    struct figures first = figures_of(&dones[0]);
    if (members == 1)
        return text_duplicate(first.metrics);
    json_t *total = json_loads(first.metrics, 0, NULL);
    double summed_s = first.tally->summed_s;
    double hidden_s = first.tally->hidden_s;
    for (int m = 1; m < members; m++) {
        struct figures figures = figures_of(&dones[m]);
        add_member(total, json_loads(figures.metrics, 0, NULL));
        summed_s += figures.tally->summed_s;
        hidden_s += figures.tally->hidden_s;
    }
    json_object_set_new(total, "overlap", json_measured(tally_overlap(summed_s, hidden_s)));
    return json_take_text(total);
}

static char *join_traces(const struct message *dones, int members)
{
    char *list = NULL;
    for (int m = 0; m < members; m++)
        text_append_item(&list, figures_of(&dones[m]).trace);
    return list;
}

static char *quote_info(const json_t *head)
{
    char *info =
        json_member(head, "info") ? json_take_text(json_incref(json_member(head, "info"))) : NULL;
    size_t bytes = info ? strlen(info) : 0;
    if (bytes <= MAX_INFO_BYTES)
        return info;
    free(info);
    return text_format("{\"left_out\":\"the info has %zu bytes, and a job keeps at most %d\"}",
                       bytes, MAX_INFO_BYTES);
}

static char *quote_log(const char *log)
{
    if (strnlen(log, MAX_LOG_BYTES + 1) <= MAX_LOG_BYTES)
        return *log ? json_take_text(json_lossy_string(log)) : NULL;
    return json_take_text(json_sprintf("%.*s\n[the rest is cut: a job's log holds %d MiB]\n",
                                       (int)utf8_floor(log, MAX_LOG_BYTES), log,
                                       MAX_LOG_BYTES >> 20));
}

/* Unless a member says otherwise, none of its log is from a kernel. */
static size_t compiler_bytes(const struct message *done)
{
    const json_t *bytes = json_member(done->head, "compiler_log_bytes");
    return strnlen(json_text_at(done->head, "log"),
                   bytes ? (size_t)json_integer_value(bytes) : SSIZE_MAX);
}

/* The compiler's messages once, from the member that got furthest; then what each one's kernels
 * printed. */
static char *join_logs(const struct message *dones, int members)
{
    if (members == 1)
        return quote_log(json_text_at(dones->head, "log"));
    const struct message *furthest = dones;
    for (const struct message *done = dones; done < dones + members; done++)
        if (compiler_bytes(done) > compiler_bytes(furthest))
            furthest = done;
    struct text text;
    FILE *out = text_open(&text);
    fwrite(json_text_at(furthest->head, "log"), 1, compiler_bytes(furthest), out);
    for (const struct message *done = dones; done < dones + members; done++)
        fputs(json_text_at(done->head, "log") + compiler_bytes(done), out);
    char *joined = text_take(&text);
    char *quoted = quote_log(joined);
    free(joined);
    return quoted;
}

struct account results_account(const struct message *dones, int members)
{
    bool all_reported = true;
    for (int m = 0; m < members; m++)
        all_reported &= figures_of(&dones[m]).tally != NULL;
    return (struct account){.info = quote_info(dones[0].head),
                            .log = join_logs(dones, members),
                            .trace = all_reported ? join_traces(dones, members) : NULL,
                            .metrics = all_reported ? join_metrics(dones, members) : NULL};
}
