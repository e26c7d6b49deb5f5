#include "server/service/data.h"

#include <stdlib.h>

#include "proto/base.h"
#include "proto/names.h"
#include "server/service/backup.h"
#include "server/service/render.h"
#include "server/service/worker.h"
#include "server/store/folder.h"

struct inquiry {
    struct store_call call;
    struct asker *asker;
    const char *id;
    const char *job_id, *name; /* Of an output, whose id is then looked up. */
    struct page page;

    struct job_record job;
    struct data_row row;
    struct data_rows rows;
    struct open_array array;
};

static struct inquiry *inquiry_of(struct store_call *call)
{
    return CONTAINER_OF(call, struct inquiry, call);
}

static void inquire(struct inquiry wanted)
{
    struct inquiry *inquiry = alloc_copy(&wanted, sizeof wanted);
    inquiry->array.fd = -1;
    store_submit(&inquiry->asker->service->store, &inquiry->call);
}

static void inquiry_free(struct inquiry *inquiry)
{
    record_release(&inquiry->job);
    data_row_release(&inquiry->row);
    data_rows_release(&inquiry->rows);
    open_array_release(&inquiry->array);
    free(inquiry);
}

static void inquiry_answer(struct inquiry *inquiry, const struct error *failure, char *text)
{
    inquiry->asker->answer(inquiry->asker, failure, text);
    inquiry_free(inquiry);
}

static enum status fetch(struct database *database, struct store_call *call, struct error *err)
{
    struct inquiry *inquiry = inquiry_of(call);
    return data_table_get(database, inquiry->asker->scope, inquiry->id, &inquiry->row, err);
}

static void described(struct store_call *call, const struct error *failure)
{
    inquiry_answer(inquiry_of(call), failure, failure ? NULL : render_data(&inquiry_of(call)->row));
}

void data_describe(struct asker *asker, const char *id)
{
    inquire((struct inquiry){.call = {.run = fetch, .done = described}, .asker = asker, .id = id});
}

static enum status list(struct database *database, struct store_call *call, struct error *err)
{
    struct inquiry *inquiry = inquiry_of(call);
    struct page page = {inquiry->page.before_seq, inquiry->page.limit + 1};
    return data_table_uploads(database, inquiry->asker->scope, page, &inquiry->rows, err);
}

static char *render_listing(const struct data_rows *rows, struct page page)
{
    size_t shown = min_u64(rows->count, (uint64_t)page.limit);
    struct text text;
    FILE *out = text_open(&text);
    fputs("{\"data\":[", out);
    for (size_t i = 0; i < shown; i++) {
        fputs(i ? "," : "", out);
        render_data_to(out, &rows->items[i]);
    }
    fputc(']', out);
    render_cursor_to(out, shown < rows->count ? rows->items[shown - 1].seq : 0);
    fputc('}', out);
    return text_take(&text);
}

static void listed(struct store_call *call, const struct error *failure)
{
    struct inquiry *inquiry = inquiry_of(call);
    inquiry_answer(inquiry, failure,
                   failure ? NULL : render_listing(&inquiry->rows, inquiry->page));
}

void data_list(struct asker *asker, struct page page)
{
    inquire((struct inquiry){.call = {.run = list, .done = listed}, .asker = asker, .page = page});
}

static enum status forget(struct database *database, struct store_call *call, struct error *err)
{
    struct data_row *row = &inquiry_of(call)->row;
    TRY(fetch(database, call, err));
    if (*row->job_id)
        return FAIL(err, WQ_CONFLICT, "the data %s is %s%s%s of job %s; delete the job", row->id,
                    *row->name ? "the output '" : "a file", row->name, *row->name ? "'" : "",
                    row->job_id);
    TRY(data_table_check_unused(database, row->id, err));
    return data_table_withdraw(database, row, err);
}

void data_discard(struct service *service, const struct data_row *row)
{
    if (data_row_has_file(row))
        backup_discard(service, folder_path_of(service->folder, row));
    workers_forget(service, row);
}

void data_discard_all(struct service *service, const struct data_rows *rows)
{
    for (size_t i = 0; i < rows->count; i++)
        data_discard(service, &rows->items[i]);
}

static void forgotten(struct store_call *call, const struct error *failure)
{
    struct inquiry *inquiry = inquiry_of(call);
    struct service *service = inquiry->asker->service;
    if (!failure && inquiry->row.is_gone)
        data_discard(service, &inquiry->row);
    else if (!failure)
        workers_forget(service, &inquiry->row);
    inquiry_answer(inquiry, failure, failure ? NULL : render_deleted(inquiry->row.id));
}

void data_delete(struct asker *asker, const char *id)
{
    inquire((struct inquiry){
        .call = {.run = forget, .done = forgotten, .frees = true}, .asker = asker, .id = id});
}

static enum status open_graph(struct database *database, struct inquiry *inquiry, const char *id,
                              struct error *err)
{
    const struct asker *asker = inquiry->asker;
    struct data_row row = {0};
    struct open_graph *graph = inquiry->array.graph = open_graph_new();
    enum status status = data_table_get_even_deleted(database, asker->scope, id, &row, err);
    if (status == WQ_OK && !row.is_graph)
        status = FAIL(err, WQ_INVALID, "the data %s is an array, and has no vertices%s%s", id,
                      *row.graph_id ? "; its graph is " : "", row.graph_id);
    if (status == WQ_OK)
        status = folder_open(asker->service->folder, &row, &graph->fd, err);
    graph->facts = row.facts;
    data_row_release(&row);
    return status;
}

static enum status open_as_graph(struct database *database, struct store_call *call,
                                 struct error *err)
{
    struct inquiry *inquiry = inquiry_of(call);
    open_array_release(&inquiry->array);
    inquiry->array.is_graph = true;
    return open_graph(database, inquiry, inquiry->id, err);
}

static enum status open_content(struct database *database, struct store_call *call,
                                struct error *err)
{
    struct inquiry *inquiry = inquiry_of(call);
    struct open_array *array = &inquiry->array;
    open_array_release(array);
    TRY(fetch(database, call, err));
    if (inquiry->row.is_graph)
        return open_as_graph(database, call, err);
    if (*inquiry->row.graph_id)
        TRY(open_graph(database, inquiry, inquiry->row.graph_id, err));
    array->shape = inquiry->row.shape;
    array->bytes = inquiry->row.bytes;
    inquiry->row.bytes = NULL;
    return array->bytes
               ? WQ_OK
               : folder_open(inquiry->asker->service->folder, &inquiry->row, &array->fd, err);
}

static enum status pick_output(const struct data_rows *outputs, const char *name, int *index,
                               struct error *err)
{
    const char **names = alloc_zeroed(outputs->count + 1, sizeof *names);
    for (size_t o = 0; o < outputs->count; o++)
        names[o] = outputs->items[o].name;
    enum status status = names_pick(names, "output", name, index, err);
    free(names);
    if (status != WQ_OK)
        status = err->status = WQ_NOT_FOUND;
    return status;
}

static enum status open_output(struct database *database, struct store_call *call,
                               struct error *err)
{
    struct inquiry *inquiry = inquiry_of(call);
    const struct job_record *job = &inquiry->job;
    TRY(job_table_get(database, inquiry->asker->scope, inquiry->job_id, &inquiry->job, err));
    if (job->state != JOB_SUCCEEDED)
        return FAIL(err, WQ_CONFLICT, "job %s has no outputs: its state is %s", job->id,
                    job_state_names[job->state]);
    int index = 0;
    TRY(data_table_outputs(database, job->seq, &inquiry->rows, err));
    TRY(pick_output(&inquiry->rows, inquiry->name, &index, err));
    inquiry->id = inquiry->rows.items[index].id;
    return open_content(database, call, err);
}

static void opened(struct store_call *call, const struct error *failure)
{
    struct inquiry *inquiry = inquiry_of(call);
    if (failure) {
        inquiry_answer(inquiry, failure, NULL);
        return;
    }
    inquiry->asker->deliver(inquiry->asker, &inquiry->array);
    inquiry->array = (struct open_array){.fd = -1};
    inquiry_free(inquiry);
}

void data_open(struct asker *asker, const char *id)
{
    inquire(
        (struct inquiry){.call = {.run = open_content, .done = opened}, .asker = asker, .id = id});
}

void data_open_graph(struct asker *asker, const char *id)
{
    inquire(
        (struct inquiry){.call = {.run = open_as_graph, .done = opened}, .asker = asker, .id = id});
}

void data_open_output(struct asker *asker, const char *job_id, const char *name)
{
    inquire((struct inquiry){.call = {.run = open_output, .done = opened},
                             .asker = asker,
                             .job_id = job_id,
                             .name = name});
}
