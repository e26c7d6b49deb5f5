#include "server/store/job_removal.h"

#include "proto/base.h"

static enum status remove_rows(struct database *database, const struct job_record *record,
                               struct data_rows *graphs, struct data_rows *gone, struct error *err)
{
    TRY(job_table_check_unused(database, record->seq, err));
    TRY(data_table_check_job_unused(database, record->seq, err));
    TRY(data_table_loosen_graphs(database, record->seq, graphs, err));
    TRY(data_table_delete_of_job(database, record->seq, gone, err));
    TRY(job_table_delete(database, record, err));
    return data_table_collect(database, graphs, err);
}

enum status job_remove(struct database *database, const struct job_record *record,
                       struct data_rows *gone, struct error *err)
{
    struct data_rows graphs = {0};
    enum status status = remove_rows(database, record, &graphs, gone, err);
    for (size_t i = 0; i < graphs.count; i++) {
        if (!graphs.items[i].is_gone)
            continue;
        *APPEND(gone->items, gone->count) = graphs.items[i];
        graphs.items[i] = (struct data_row){0};
    }
    data_rows_release(&graphs);
    return status;
}
