#include "server/store/job_rows.h"

#include "proto/base.h"
#include "proto/names.h"

int job_rows_word(sqlite3_stmt *row, int column, const char *const *names)
{
    int index = names_find(names, sql_text(row, column));
    return index < 0 ? 0 : index;
}

enum status job_rows_read(sqlite3_stmt *row, void *record, struct error *err)
{
    (void)err;
    struct job_record *read = record;
    *read = (struct job_record){
        .seq = sqlite3_column_int64(row, 0),
        .state = (enum job_state)job_rows_word(row, 2, job_state_names),
        .wanted_backend = (enum backend)job_rows_word(row, 3, backend_names),
        .backend = (enum backend)job_rows_word(row, 4, backend_names),
        .gpus = sqlite3_column_int64(row, 5),
        .priority = sqlite3_column_int64(row, 6),
        .attempts = sqlite3_column_int64(row, 7),
        .losses = sqlite3_column_int64(row, 8),
        .submitted_us = sqlite3_column_int64(row, 9),
        .started_us = sqlite3_column_int64(row, 10),
        .finished_us = sqlite3_column_int64(row, 11),
        .owner = sql_text_copy(row, 12),
        .op = sql_text_copy(row, 13),
        .labels = sql_text_copy(row, 14),
        .workers = sql_text_copy(row, 15),
        .error = sql_text_copy(row, 16),
        .outputs = sql_text_copy(row, 17),
        .info = sql_text_copy(row, 18),
        .metrics = sql_text_copy(row, 19),
        .log = sql_text_copy(row, 20),
        .user_code = sqlite3_column_int(row, 21),
        .warnings = sql_text_copy(row, 22),
    };
    text_copy(read->id, sizeof read->id, sql_text(row, 1));
    return WQ_OK;
}

enum status job_rows_append(sqlite3_stmt *row, void *records, struct error *err)
{
    struct job_records *list = records;
    return job_rows_read(row, APPEND(list->items, list->count), err);
}
