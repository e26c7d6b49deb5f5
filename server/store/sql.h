/* Prepared statements, for the files of this folder. Users' text is only ever bound. */
#ifndef WARPQ_SERVER_STORE_SQL_H
#define WARPQ_SERVER_STORE_SQL_H

#include <sqlite3.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "server/store/holdings.h"
#include "server/store/job_counts.h"
#include "server/store/reserve.h"

struct database {
    sqlite3 *handle;
    bool lazy;     /* How commits are made now. */
    bool unsynced; /* One may not be on the disk yet. */
    struct count_changes count_changes;
    struct holding_set holdings;
    struct reserve reserve;
    bool is_damaged; /* SQLite has said so. */
    bool is_frozen;
    bool is_shrinking, has_shrunk;
    FILE *file; /* For backups. Closing it would drop SQLite's lock, so it stays open. */
    struct prepared {
        char *sql;
        sqlite3_stmt *statement;
    } * prepared;
    size_t prepared_count;
};

/* Text or a blob that is NULL binds as NULL. */
struct sql_value {
    enum { SQL_END, SQL_INTEGER, SQL_DOUBLE, SQL_TEXT, SQL_BLOB } type;
    int64_t number; /* The integer, or the blob's size. */
    const void *bytes;
};

#define SQL_INT(value) ((struct sql_value){SQL_INTEGER, (int64_t)(value), NULL})
#define SQL_REAL(value) ((struct sql_value){SQL_DOUBLE, 0, &(double){value}})
#define SQL_STR(text) ((struct sql_value){SQL_TEXT, 0, text})
#define SQL_BYTES(bytes, size) ((struct sql_value){SQL_BLOB, (int64_t)(size), bytes})
#define SQL_VALUES(...) ((const struct sql_value[]){__VA_ARGS__, {SQL_END, 0, NULL}})

typedef enum status (*sql_row_fn)(sqlite3_stmt *row, void *context, struct error *err);

/* Runs one statement to its end. `values` and `on_row` may be NULL. */
enum status sql_run(struct database *database, const char *sql, const struct sql_value *values,
                    sql_row_fn on_row, void *context, struct error *err);

/* The first column of the last row; `*number` is left alone if there is none. */
enum status sql_integer(struct database *database, const char *sql, const struct sql_value *values,
                        int64_t *number, struct error *err);

/* "" for NULL. It lasts as long as the row. */
const char *sql_text(sqlite3_stmt *row, int column);

/* NULL for NULL. The caller frees it. */
char *sql_text_copy(sqlite3_stmt *row, int column);

enum status from_sqlite(struct database *database, int result, struct error *err);

#endif
