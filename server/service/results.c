#include "server/service/results.h"

#include <string.h>

#include "proto/base.h"
#include "proto/json.h"

static enum status take_rows(const struct message *done, int member, int members,
                             struct data_rows *outputs, struct error *err)
{
    size_t at = 0;
    for (size_t o = 0; o < outputs->count; o++) {
        struct data_row *row = &outputs->items[o];
        struct range share = shape_share_bytes(&row->shape, member, members);
        if (!row->bytes)
            continue;
        if (share.count > done->blob_bytes - at)
            return FAIL(err, WQ_INTERNAL, "member %d did not send its rows of '%s'", member,
                        row->name);
        memcpy((char *)row->bytes + share.first, done->blob + at, share.count);
        at += share.count;
    }
    return WQ_OK;
}

enum status results_outputs(const struct job *job, const struct message *dones,
                            struct data_rows *outputs, struct error *err)
{
    *outputs = (struct data_rows){alloc_zeroed(job->output_count, sizeof *outputs->items),
                                  job->output_count};
    for (size_t o = 0; o < job->output_count; o++) {
        struct data_row *row = &outputs->items[o];
        text_copy(row->name, sizeof row->name, job->outputs[o].name);
        row->shape = job->outputs[o].shape;
        if (shape_is_small(&row->shape))
            row->bytes = alloc_zeroed(1, shape_bytes(&row->shape));
    }
    for (int m = 0; m < job->ticket.gpus; m++)
        TRY(take_rows(&dones[m], m, job->ticket.gpus, outputs, err));
    return WQ_OK;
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
            json_integer_set(sum, json_integer_value(sum) + json_integer_value(added));
        else if (json_is_real(sum))
            json_real_set(sum, json_real_value(sum) + json_number_value(added));
        else
            add_figures(sum, added);
    }
}

static json_t *overlap_of(const json_t *sums)
{
    double summed_s = json_number_at(sums, "summed_s");
    if (!json_member(sums, "summed_s"))
        return json_null();
    return json_real(summed_s > 0 ? json_number_at(sums, "hidden_s") / summed_s : 0);
}

static json_t *join_reports(const struct message *dones, int members)
{
    const json_t *first = json_member(dones[0].head, "report");
    json_t *sums = json_deep_copy(json_member(first, "sums"));
    json_t *kernels = json_array();
    json_t *unmeasured = NULL;
    json_t *unprofiled = NULL;
    for (int m = 0; m < members; m++) {
        const json_t *report = json_member(dones[m].head, "report");
        json_array_extend(kernels, json_member(report, "kernels"));
        if (m > 0)
            add_figures(sums, json_member(report, "sums"));
        if (!unmeasured)
            unmeasured = json_member(report, "unmeasured");
        if (!unprofiled)
            unprofiled = json_member(report, "unprofiled");
    }
    json_t *metrics =
        json_pack("{s:o, s:O?, s:O?, s:O?, s:O?, s:O?, s:o}", "overlap", overlap_of(sums),
                  "transport", json_member(first, "transport"), "unmeasured", unmeasured,
                  "unprofiled", unprofiled, "stages", json_member(sums, "stages"), "transfers",
                  json_member(sums, "transfers"), "kernels", kernels);
    json_decref(sums);
    return metrics;
}

struct account results_account(const struct message *dones, int members)
{
    bool all_reported = true;
    for (int m = 0; m < members; m++)
        all_reported &= json_member(dones[m].head, "report") != NULL;
    return (struct account){.info = json_incref(json_member(dones[0].head, "info")),
                            .log = json_incref(json_member(dones[0].head, "log")),
                            .metrics = all_reported ? join_reports(dones, members) : NULL};
}
