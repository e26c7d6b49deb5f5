#include "server/store/sql.h"

#include <errno.h>
#include <string.h>

#include "proto/base.h"

enum status from_sqlite(struct database *database, int result, struct error *err)
{
    if (result == SQLITE_OK || result == SQLITE_DONE)
        return WQ_OK;
    database->is_damaged |= result == SQLITE_CORRUPT || result == SQLITE_NOTADB;
    if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB)
        return FAIL(err, WQ_INTERNAL, DATABASE_FILE " is damaged (%s); restore a backup",
                    sqlite3_errmsg(database->handle));
    /* To SQLite a spent quota is a plain I/O error, and after a commit it keeps no errno. */
    int number = result == SQLITE_IOERR ? errno : 0;
    error_set(err, result == SQLITE_FULL || errno_means_full(number) ? WQ_DISK_FULL : WQ_INTERNAL,
              "the database failed: %s", sqlite3_errmsg(database->handle));
    return error_status(err);
}

static enum status prepare(struct database *database, const char *sql, sqlite3_stmt **statement,
                           struct error *err)
{
    for (size_t i = 0; i < database->prepared_count; i++) {
        *statement = database->prepared[i].statement;
        if (strcmp(database->prepared[i].sql, sql) == 0)
            return WQ_OK;
    }
    TRY(from_sqlite(
        database,
        sqlite3_prepare_v3(database->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, statement, NULL),
        err));
    *APPEND(database->prepared, database->prepared_count) =
        (struct prepared){text_duplicate(sql), *statement};
    return WQ_OK;
}

static int bind(sqlite3_stmt *statement, int index, const struct sql_value *value)
{
    if (value->type == SQL_INTEGER)
        return sqlite3_bind_int64(statement, index, value->number);
    if (value->type == SQL_DOUBLE)
        return sqlite3_bind_double(statement, index, *(const double *)value->bytes);
    if (value->type == SQL_TEXT)
        return sqlite3_bind_text(statement, index, value->bytes, -1, SQLITE_STATIC);
    return sqlite3_bind_blob64(statement, index, value->bytes, (sqlite3_uint64)value->number,
                               SQLITE_STATIC);
}

static enum status bind_and_step(struct database *database, sqlite3_stmt *statement,
                                 const struct sql_value *values, sql_row_fn on_row, void *context,
                                 struct error *err)
{
    int wanted = sqlite3_bind_parameter_count(statement);
    for (int i = 0; values && i < wanted && values[i].type != SQL_END; i++)
        TRY(from_sqlite(database, bind(statement, i + 1, &values[i]), err));
    int result = 0;
    while ((result = sqlite3_step(statement)) == SQLITE_ROW)
        if (on_row)
            TRY(on_row(statement, context, err));
    return from_sqlite(database, result, err);
}

enum status sql_run(struct database *database, const char *sql, const struct sql_value *values,
                    sql_row_fn on_row, void *context, struct error *err)
{
    sqlite3_stmt *statement = NULL;
    TRY(prepare(database, sql, &statement, err));
    enum status status = bind_and_step(database, statement, values, on_row, context, err);
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return status;
}

static enum status read_integer(sqlite3_stmt *row, void *number, struct error *err)
{
    (void)err;
    *(int64_t *)number = sqlite3_column_int64(row, 0);
    return WQ_OK;
}

enum status sql_integer(struct database *database, const char *sql, const struct sql_value *values,
                        int64_t *number, struct error *err)
{
    return sql_run(database, sql, values, read_integer, number, err);
}

const char *sql_text(sqlite3_stmt *row, int column)
{
    const unsigned char *text = sqlite3_column_text(row, column);
    return text ? (const char *)text : "";
}

char *sql_text_copy(sqlite3_stmt *row, int column)
{
    return sqlite3_column_type(row, column) == SQLITE_NULL ? NULL
                                                           : text_duplicate(sql_text(row, column));
}
