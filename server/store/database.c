#include "server/store/database.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "proto/base.h"
#include "server/store/schema.h"
#include "server/store/sql.h"

enum status database_execute(struct database *database, const char *sql, struct error *err)
{
    return sql_run(database, sql, NULL, NULL, NULL, err);
}

enum status database_commit(struct database *database, struct error *err)
{
    TRY(job_counts_settle(database, err));
    TRY(holdings_write(database, err));
    TRY(database_execute(database, "COMMIT", err));
    holdings_keep(database);
    return WQ_OK;
}

void database_roll_back(struct database *database)
{
    job_counts_drop(database);
    holdings_undo(database);
    sqlite3_exec(database->handle, "ROLLBACK", NULL, NULL, NULL);
}

enum status database_set_lazy(struct database *database, bool lazy, struct error *err)
{
    /* Not a kept statement: this pragma takes effect as it is prepared. */
    const char *pragma = lazy ? "PRAGMA synchronous = NORMAL" : "PRAGMA synchronous = FULL";
    if (lazy != database->lazy)
        TRY(from_sqlite(database, sqlite3_exec(database->handle, pragma, NULL, NULL, NULL), err));
    database->lazy = lazy;
    return WQ_OK;
}

/* Only a hint. SQLite keeps no lock on the log that closing it here could drop. */
void database_start_sync(struct database *database)
{
    const char *path = sqlite3_filename_wal(sqlite3_db_filename(database->handle, "main"));
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    (void)sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    close(fd);
}

enum status database_sync(struct database *database, struct error *err)
{
    sqlite3_file *log = NULL;
    if (!database->unsynced)
        return WQ_OK;
    TRY(from_sqlite(
        database,
        sqlite3_file_control(database->handle, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log), err));
    if (log->pMethods->xSync(log, SQLITE_SYNC_NORMAL) != SQLITE_OK)
        return FAIL_ERRNO(err, "sync the database's log");
    database->unsynced = false;
    return WQ_OK;
}

static enum status configure(struct database *database, struct error *err)
{
    /* One daemon has the folder to itself. Saying so also spares the log its shared memory, which a
     * network file system cannot provide. */
    TRY(database_execute(database, "PRAGMA locking_mode = EXCLUSIVE", err));
    TRY(database_execute(database, "PRAGMA synchronous = FULL", err));
    int64_t version = 0;
    TRY(schema_version(database, schema_steps, &version, err));
    /* It lets the file shrink, and can only be chosen before the first table. */
    if (version == 0)
        TRY(database_execute(database, "PRAGMA auto_vacuum = INCREMENTAL", err));
    TRY(schema_migrate(database, schema_steps, err));
    TRY(database_execute(database, "PRAGMA journal_mode = WAL", err));
    TRY(database_execute(database, "PRAGMA temp_store = MEMORY", err));
    /* In KiB. A full list of jobs fits, and so is written once. */
    TRY(database_execute(database, "PRAGMA cache_size = -16384", err));
    TRY(database_execute(database, "PRAGMA foreign_keys = ON", err));
    TRY(database_execute(database, "BEGIN", err));
    TRY(holdings_load(database, err));
    return database_commit(database, err);
}

enum status database_open(const char *folder, struct database **database, struct error *err)
{
    *database = NEW(struct database);
    char *path = text_format("%s/warpq.db", folder);
    /* One thread uses it at a time, so it needs neither locks nor a count of memory under one. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    enum status status =
        from_sqlite(*database, sqlite3_open_v2(path, &(*database)->handle, flags, NULL), err);
    free(path);
    if (status == WQ_OK)
        status = configure(*database, err);
    if (status != WQ_OK) {
        database_close(*database);
        *database = NULL;
    }
    return status;
}

void database_close(struct database *database)
{
    for (size_t i = 0; i < database->prepared_count; i++) {
        sqlite3_finalize(database->prepared[i].statement);
        free(database->prepared[i].sql);
    }
    job_counts_drop(database);
    holdings_release(database);
    sqlite3_close(database->handle);
    free(database->prepared);
    free(database);
}
