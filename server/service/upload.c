#include "server/service/upload.h"

#include <stdlib.h>

#include "proto/base.h"
#include "server/service/render.h"
#include "server/store/reserve.h"

struct upload {
    struct spool_reader reader;
    struct store_call call;
    struct asker *asker;
    struct import_options options;
    size_t file_index;
    struct incoming *file;
};

static enum status find_file(struct fields fields, size_t *index, struct error *err)
{
    *index = fields.count;
    for (size_t i = 0; i < fields.count; i++) {
        if (fields.items[i].file && *index < i)
            return FAIL(err, WQ_INVALID,
                        "an upload is one file, and the form has '%.64s' and '%.64s'",
                        fields.items[*index].name, fields.items[i].name);
        if (fields.items[i].file)
            *index = i;
    }
    if (*index == fields.count)
        return FAIL(err, WQ_INVALID, "the form has no file; curl sends one with -F file=@PATH");
    return WQ_OK;
}

static enum status import_upload(struct spool_reader *reader, struct fields fields,
                                 struct error *err)
{
    struct upload *upload = CONTAINER_OF(reader, struct upload, reader);
    TRY(find_file(fields, &upload->file_index, err));
    struct incoming *file = fields.items[upload->file_index].file;
    file->options = upload->options;
    for (const struct field *field = fields.items; field < fields.items + fields.count; field++) {
        int index = 0;
        if (!field->file)
            TRY(names_pick(incoming_options, "field of an upload", field->name, &index, err));
        if (!field->file && *field->text)
            TRY(incoming_set_option(&file->options, field->name, field->text, err));
    }
    return incoming_import(file, err);
}

static enum status adopt(struct database *database, struct store_call *call, struct error *err)
{
    struct upload *upload = CONTAINER_OF(call, struct upload, call);
    const struct data_row *row = &upload->file->row;
    uint64_t bytes = data_row_bytes(row);
    TRY(holdings_check(database, upload->asker->owner, bytes, upload->file->quota_bytes, err));
    TRY(reserve_admit_new(database, data_row_has_file(row) ? 0 : bytes, err));
    return incoming_adopt(upload->file, database, upload->asker, err);
}

static void adopted(struct store_call *call, const struct error *failure)
{
    struct upload *upload = CONTAINER_OF(call, struct upload, call);
    if (!failure)
        text_copy(upload->file->row.owner, USER_NAME_SIZE, upload->asker->owner);
    char *text = failure ? NULL : render_data(&upload->file->row);
    if (!failure)
        upload->file->committed = true;
    incoming_free(upload->file);
    upload->asker->answer(upload->asker, failure, text);
    free(upload);
}

static void imported(struct spool_reader *reader, struct fields fields, const struct error *failure)
{
    struct upload *upload = CONTAINER_OF(reader, struct upload, reader);
    if (failure) {
        adopted(&upload->call, failure);
        return;
    }
    upload->file = fields.items[upload->file_index].file;
    fields.items[upload->file_index].file = NULL;
    store_submit(&upload->asker->service->store, &upload->call);
}

void upload_store(struct asker *asker, struct spool *spool, struct import_options options)
{
    struct upload *upload = NEW(struct upload);
    *upload = (struct upload){.reader = {.read = import_upload, .done = imported},
                              .call = {.run = adopt, .done = adopted},
                              .asker = asker,
                              .options = options};
    spool_finish(spool, &upload->reader);
}
