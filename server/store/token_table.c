#include "server/store/token_table.h"

#include <string.h>

#include "proto/base.h"
#include "proto/names.h"
#include "server/store/sql.h"

enum status token_table_insert(struct database *database, const struct token_row *row,
                               struct error *err)
{
    return sql_run(database, "INSERT INTO tokens VALUES (?, ?, ?, ?, ?)",
                   SQL_VALUES(SQL_STR(row->id), SQL_BYTES(row->digest, sizeof row->digest),
                              SQL_STR(row->user), SQL_STR(role_names[row->role]),
                              SQL_INT(row->created_us)),
                   NULL, NULL, err);
}

enum status token_table_delete(struct database *database, const char *id, struct error *err)
{
    int64_t found = 0;
    TRY(sql_integer(database, "DELETE FROM tokens WHERE id = ? RETURNING 1",
                    SQL_VALUES(SQL_STR(id)), &found, err));
    /* Not quoted: it may be a token, sent in place of its id. */
    return found ? WQ_OK
                 : FAIL(err, WQ_NOT_FOUND, "no token has that id; GET /v1/tokens lists them");
}

struct visitor {
    void (*visit)(void *context, const struct token_row *);
    void *context;
};

static enum status read_token(sqlite3_stmt *from, void *context, struct error *err)
{
    const struct visitor *visitor = context;
    int role = names_find(role_names, sql_text(from, 3));
    if (role < 0 || sqlite3_column_bytes(from, 1) != TOKEN_DIGEST_BYTES)
        return FAIL(err, WQ_INTERNAL, "the stored token %s is damaged", sql_text(from, 0));
    struct token_row row = {.role = (enum role)role, .created_us = sqlite3_column_int64(from, 4)};
    memcpy(row.digest, sqlite3_column_blob(from, 1), sizeof row.digest);
    text_copy(row.id, sizeof row.id, sql_text(from, 0));
    text_copy(row.user, sizeof row.user, sql_text(from, 2));
    visitor->visit(visitor->context, &row);
    return WQ_OK;
}

enum status token_table_visit(struct database *database,
                              void (*visit)(void *context, const struct token_row *), void *context,
                              struct error *err)
{
    return sql_run(database,
                   "SELECT id, digest, user, role, created_us FROM tokens ORDER BY created_us",
                   NULL, read_token, &(struct visitor){visit, context}, err);
}

static enum status read_secret(sqlite3_stmt *row, void *secret, struct error *err)
{
    (void)err;
    text_copy(secret, SECRET_SIZE, sql_text(row, 0));
    return WQ_OK;
}

enum status token_table_get_plain(struct database *database, char token[SECRET_SIZE],
                                  struct error *err)
{
    return sql_run(database, "SELECT value FROM secrets WHERE name = 'first token'", NULL,
                   read_secret, token, err);
}

/* A deleted row's bytes would otherwise stay in its page, and in the log. */
enum status token_table_erase_plain(struct database *database, struct error *err)
{
    return from_sqlite(
        database,
        sqlite3_exec(database->handle,
                     "PRAGMA secure_delete = ON; DELETE FROM secrets WHERE name = 'first token';"
                     "PRAGMA secure_delete = FAST; PRAGMA wal_checkpoint(TRUNCATE)",
                     NULL, NULL, NULL),
        err);
}

enum status token_table_worker_key(struct database *database, bool renew, char key[SECRET_SIZE],
                                   struct error *err)
{
    secret_generate(key);
    TRY(sql_run(database,
                renew ? "INSERT OR REPLACE INTO secrets VALUES ('worker key', ?)"
                      : "INSERT OR IGNORE INTO secrets VALUES ('worker key', ?)",
                SQL_VALUES(SQL_STR(key)), NULL, NULL, err));
    return sql_run(database, "SELECT value FROM secrets WHERE name = 'worker key'", NULL,
                   read_secret, key, err);
}
