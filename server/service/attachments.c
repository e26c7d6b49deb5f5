#include "server/service/attachments.h"

#include <stdlib.h>

#include "proto/base.h"

void attachments_add(struct attachments *attachments, struct incoming *file)
{
    attachments->files =
        alloc_grow(attachments->files, attachments->count, sizeof(struct incoming *));
    attachments->files[attachments->count++] = file;
}

enum status attachments_store(const struct attachments *attachments, struct database *database,
                              const struct asker *asker, struct error *err)
{
    for (size_t i = 0; i < attachments->count; i++)
        TRY(incoming_adopt(attachments->files[i], database, asker, err));
    return WQ_OK;
}

enum status attachments_give(const struct attachments *attachments, struct database *database,
                             int64_t job_seq, struct error *err)
{
    for (size_t i = 0; i < attachments->count; i++)
        TRY(data_table_give(database, attachments->files[i]->row.id, job_seq, err));
    return WQ_OK;
}

void attachments_release(struct attachments *attachments, bool committed)
{
    for (size_t i = 0; i < attachments->count; i++) {
        attachments->files[i]->committed = committed;
        incoming_free(attachments->files[i]);
    }
    free(attachments->files);
    free(attachments->body);
    json_decref(attachments->note);
    *attachments = (struct attachments){0};
}
