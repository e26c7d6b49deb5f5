#include "server/store/user_table.h"

#include "proto/base.h"
#include "server/store/sql.h"

#define INSERT_USER "INSERT INTO users (name, quota_jobs, quota_bytes, quota_run_s, run_day, run_s)"

enum status user_table_set_quota(struct database *database, const struct user_row *row,
                                 struct error *err)
{
    return sql_run(database,
                   INSERT_USER " VALUES (?1, ?2, ?3, ?4, 0, 0) ON CONFLICT DO UPDATE"
                               " SET quota_jobs = ?2, quota_bytes = ?3, quota_run_s = ?4",
                   SQL_VALUES(SQL_STR(row->name), SQL_INT(row->quota.jobs),
                              SQL_INT(row->quota.stored_bytes), SQL_REAL(row->quota.run_s)),
                   NULL, NULL, err);
}

enum status user_table_set_run_time(struct database *database, const struct user_row *row,
                                    struct error *err)
{
    return sql_run(database,
                   INSERT_USER " VALUES (?1, ?2, ?2, ?2, ?3, ?4) ON CONFLICT DO UPDATE"
                               " SET run_day = ?3, run_s = ?4",
                   SQL_VALUES(SQL_STR(row->name), SQL_INT(QUOTA_UNSET), SQL_INT(row->run_day),
                              SQL_REAL(row->run_s)),
                   NULL, NULL, err);
}

struct visitor {
    void (*visit)(void *context, const struct user_row *);
    void *context;
};

static enum status read_user(sqlite3_stmt *from, void *context, struct error *err)
{
    (void)err;
    const struct visitor *visitor = context;
    struct user_row row = {.quota = {sqlite3_column_int64(from, 1), sqlite3_column_int64(from, 2),
                                     sqlite3_column_double(from, 3)},
                           .run_day = sqlite3_column_int64(from, 4),
                           .run_s = sqlite3_column_double(from, 5)};
    text_copy(row.name, sizeof row.name, sql_text(from, 0));
    visitor->visit(visitor->context, &row);
    return WQ_OK;
}

enum status user_table_visit(struct database *database,
                             void (*visit)(void *context, const struct user_row *), void *context,
                             struct error *err)
{
    return sql_run(database,
                   "SELECT name, quota_jobs, quota_bytes, quota_run_s, run_day, run_s FROM users",
                   NULL, read_user, &(struct visitor){visit, context}, err);
}
