#include "server/http/query.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/names.h"
#include "server/http/routes.h"

struct visit {
    struct request *request;
    struct job_filter *filter;
    struct error *err;
    enum status status;
};

static enum status visit_all(struct visit visit, MHD_KeyValueIterator visitor)
{
    MHD_get_connection_values(visit.request->connection, MHD_GET_ARGUMENT_KIND, visitor, &visit);
    return visit.status;
}

static enum MHD_Result check_name(void *context, enum MHD_ValueKind kind, const char *name,
                                  const char *value)
{
    (void)kind, (void)value;
    struct visit *visit = context;
    int index = 0;
    if (*name)
        visit->status =
            names_pick(visit->request->route->query, "query parameter", name, &index, visit->err);
    return visit->status == WQ_OK ? MHD_YES : MHD_NO;
}

enum status query_check_names(struct request *request, struct error *err)
{
    if (request->client->query_has_nul)
        return FAIL(err, WQ_INVALID, "the query holds a NUL (%%00), which no name or value may");
    return visit_all((struct visit){.request = request, .err = err}, check_name);
}

const char *query_text(const struct request *request, const char *name)
{
    const char *value =
        MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
    return value && *value ? value : NULL;
}

enum status query_choice(const struct request *request, const char *name,
                         const char *const *choices, int *index, struct error *err)
{
    const char *word = query_text(request, name);
    return word ? names_pick(choices, name, word, index, err) : WQ_OK;
}

struct bounds {
    double min, max;
    bool whole;
};

static enum status query_number(const struct request *request, const char *name,
                                struct bounds bounds, double *value, struct error *err)
{
    const char *text = query_text(request, name);
    if (!text)
        return WQ_OK;
    char *end = NULL;
    *value = strtod(text, &end);
    if (*end || !(*value >= bounds.min && *value <= bounds.max) ||
        (bounds.whole && *value != rint(*value)))
        return FAIL(err, WQ_INVALID, "'%s' is '%.64s'; it must be a %s from %.0f to %.0f", name,
                    text, bounds.whole ? "whole number" : "number", bounds.min, bounds.max);
    return WQ_OK;
}

enum status query_wait(const struct request *request, double *seconds, struct error *err)
{
    return query_number(request, "wait", (struct bounds){0, QUERY_MAX_WAIT_S, false}, seconds, err);
}

enum status query_report(struct request *request, struct error *err)
{
    static const char *const formats[] = {"json", "text", NULL};
    int format = 0;
    TRY(query_choice(request, "format", formats, &format, err));
    request->as_report = format == 1;
    return WQ_OK;
}

enum status query_export(struct request *request, struct error *err)
{
    double top = 0;
    TRY(query_number(request, "top", (struct bounds){1, EXPORT_MAX_TOP, true}, &top, err));
    return export_wish_for(query_text(request, "format"), (uint64_t)top, &request->wish, err);
}

enum status query_page(const struct request *request, struct page *page, struct error *err)
{
    double limit = QUERY_DEFAULT_LIMIT;
    double after = 0x1p53;
    TRY(query_number(request, "limit", (struct bounds){1, QUERY_MAX_LIMIT, true}, &limit, err));
    if (query_number(request, "after", (struct bounds){1, 0x1p53, true}, &after, err) != WQ_OK)
        return FAIL(err, WQ_INVALID, "'after' must be the 'next' of an earlier page, not '%.64s'",
                    query_text(request, "after"));
    *page = (struct page){(int64_t)after, (int64_t)limit};
    return WQ_OK;
}

static enum status add_label(struct request *request, struct job_filter *filter, const char *label,
                             struct error *err)
{
    const char *equals = strchr(label, '=');
    if (!equals)
        return FAIL(err, WQ_INVALID, "'label' is '%.64s'; it must be KEY=VALUE", label);
    if (filter->label_count == FILTER_MAX_LABELS)
        return FAIL(err, WQ_INVALID, "at most %d labels can be matched at once", FILTER_MAX_LABELS);
    char *key = text_format("%.*s", (int)(equals - label), label);
    *APPEND(request->kept, request->kept_count) = key;
    filter->labels[filter->label_count].key = key;
    filter->labels[filter->label_count++].value = equals + 1;
    return WQ_OK;
}

static enum MHD_Result note_label(void *context, enum MHD_ValueKind kind, const char *name,
                                  const char *value)
{
    (void)kind;
    struct visit *visit = context;
    if (value && *value && strcmp(name, "label") == 0)
        visit->status = add_label(visit->request, visit->filter, value, visit->err);
    return visit->status == WQ_OK ? MHD_YES : MHD_NO;
}

enum status query_owner(const struct request *request, const char **owner, struct error *err)
{
    const char *scope = request->asker.scope;
    const char *wanted = query_text(request, "user");
    if (scope && wanted && strcmp(scope, wanted) != 0)
        return FAIL(err, WQ_FORBIDDEN, "this token reaches only what belongs to '%s'", scope);
    *owner = scope ? scope : wanted;
    return WQ_OK;
}

enum status query_job_filter(struct request *request, struct job_filter *filter, struct error *err)
{
    int state = 0;
    *filter =
        (struct job_filter){.state = query_text(request, "state"), .op = query_text(request, "op")};
    TRY(query_owner(request, &filter->owner, err));
    TRY(query_choice(request, "state", job_state_names, &state, err));
    return visit_all((struct visit){.request = request, .filter = filter, .err = err}, note_label);
}

static enum MHD_Result note_option(void *context, enum MHD_ValueKind kind, const char *name,
                                   const char *value)
{
    (void)kind;
    struct visit *visit = context;
    if (value && *value && names_find(incoming_options, name) >= 0)
        visit->status = incoming_set_option(&visit->request->options, name, value, visit->err);
    return visit->status == WQ_OK ? MHD_YES : MHD_NO;
}

enum status query_import_options(struct request *request, struct error *err)
{
    return visit_all((struct visit){.request = request, .err = err}, note_option);
}

enum status query_launch(const struct request *request, const struct arch **arch,
                         struct demand *demand, struct error *err)
{
    if (!query_text(request, "arch"))
        return FAIL(err, WQ_INVALID, "'arch' is required, as in arch=sm_90");
    TRY(arch_find(query_text(request, "arch"), arch, err));
    double threads = 256;
    double registers = 0;
    double shared_bytes = 0;
    TRY(query_number(request, "threads", (struct bounds){1, BLOCK_MAX_THREADS, true}, &threads,
                     err));
    TRY(query_number(request, "registers", (struct bounds){0, THREAD_MAX_REGISTERS, true},
                     &registers, err));
    TRY(query_number(request, "shared_bytes", (struct bounds){0, 0x1p30, true}, &shared_bytes,
                     err));
    *demand = (struct demand){(int)threads, (int)registers, (int)shared_bytes};
    return WQ_OK;
}
