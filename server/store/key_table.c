#include "server/store/key_table.h"

#include "server/store/sql.h"

static enum status read_row(sqlite3_stmt *from, void *row, struct error *err)
{
    (void)err;
    *(struct key_row *)row = (struct key_row){
        sqlite3_column_int64(from, 0), sqlite3_column_int64(from, 1), sqlite3_column_int(from, 2)};
    return WQ_OK;
}

enum status key_table_get(struct database *database, const char *owner, const char *key,
                          struct key_row *row, struct error *err)
{
    return sql_run(database,
                   "SELECT first_job, job_count, is_list FROM keys WHERE owner = ? AND key = ?",
                   SQL_VALUES(SQL_STR(owner), SQL_STR(key)), read_row, row, err);
}

enum status key_table_insert(struct database *database, const char *owner, const char *key,
                             const struct key_row *row, struct error *err)
{
    return sql_run(database, "INSERT INTO keys VALUES (?, ?, ?, ?, ?)",
                   SQL_VALUES(SQL_INT(row->first_seq), SQL_INT(row->job_count),
                              SQL_INT(row->is_list), SQL_STR(owner), SQL_STR(key)),
                   NULL, NULL, err);
}

enum status key_table_forget_job(struct database *database, int64_t seq, struct error *err)
{
    return sql_run(database,
                   "DELETE FROM keys WHERE first_job = (SELECT max(first_job) FROM keys WHERE "
                   "first_job <= ?) AND NOT EXISTS (SELECT 1 FROM jobs WHERE seq >= first_job AND "
                   "seq < first_job + job_count)",
                   SQL_VALUES(SQL_INT(seq)), NULL, NULL, err);
}
