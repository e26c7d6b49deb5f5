#include "server/store/database.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/base.h"
#include "server/store/schema.h"
#include "server/store/sql.h"

/* SQLite's default, which no folder departs from. */
enum { PAGE_BYTES = 4096 };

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
    /* Only this gives the room back to the disk. */
    if (database->has_shrunk && !database->is_frozen)
        database_empty_log(database);
    database->has_shrunk = false;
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

static enum status set_pragma(struct database *database, const char *name, uint64_t value,
                              struct error *err)
{
    char pragma[64];
    snprintf(pragma, sizeof pragma, "PRAGMA %s = %" PRIu64, name, value);
    return from_sqlite(database, sqlite3_exec(database->handle, pragma, NULL, NULL, NULL), err);
}

/* On a full disk, what is in the log must fit into the reserve. */
static void checkpoint_as_usual(struct database *database)
{
    sqlite3_wal_autocheckpoint(database->handle, (int)(database->reserve.size / 4 / PAGE_BYTES));
}

enum status database_spare_bytes(struct database *database, uint64_t *bytes, struct error *err)
{
    int64_t pages = 0;
    TRY(sql_integer(database, "PRAGMA freelist_count", NULL, &pages, err));
    *bytes = (uint64_t)pages * PAGE_BYTES;
    return WQ_OK;
}

/* Under steady retention new rows soon take the spare pages, so a share of those stays. */
enum status database_shrink(struct database *database, int64_t pages, bool *is_done,
                            struct error *err)
{
    int64_t can_shrink = 0;
    int64_t all = 0;
    uint64_t spare = 0;
    TRY(sql_integer(database, "PRAGMA auto_vacuum", NULL, &can_shrink, err));
    TRY(sql_integer(database, "PRAGMA page_count", NULL, &all, err));
    TRY(database_spare_bytes(database, &spare, err));
    *is_done = !can_shrink || spare <= KIB(256) + (uint64_t)all * PAGE_BYTES / 32;
    database->has_shrunk = *is_done && database->is_shrinking;
    database->is_shrinking = !*is_done;
    return *is_done ? WQ_OK : set_pragma(database, "incremental_vacuum", (uint64_t)pages, err);
}

void database_empty_log(struct database *database)
{
    database->is_frozen = false;
    checkpoint_as_usual(database);
    sqlite3_wal_checkpoint(database->handle, "main");
}

enum status database_freeze(struct database *database, const char *folder, int *fd, uint64_t *bytes,
                            struct error *err)
{
    struct stat file;
    TRY(from_sqlite(database, sqlite3_wal_checkpoint(database->handle, "main"), err));
    if (!database->file)
        database->file = fopen(sqlite3_db_filename(database->handle, "main"), "re");
    if (!database->file || fstat(fileno(database->file), &file) != 0)
        return FAIL_ERRNO(err, "open " DATABASE_FILE);
    *fd = fileno(database->file);
    *bytes = (uint64_t)file.st_size;
    TRY(reserve_admit_file(folder, *bytes, err));
    sqlite3_wal_autocheckpoint(database->handle, 0);
    database->is_frozen = true;
    return WQ_OK;
}

enum status database_thaw(struct database *database, struct error *err)
{
    bool has_lasted = database->is_frozen;
    database_empty_log(database);
    return has_lasted ? WQ_OK
                      : FAIL(err, WQ_DISK_FULL, "the disk filled while the backup was made");
}

bool database_is_damaged(const struct database *database)
{
    return database->is_damaged;
}

static enum status connect_to(struct database *database, const char *folder, struct error *err)
{
    char *path = text_format("%s/" DATABASE_FILE, folder);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    int result = sqlite3_open_v2(path, &database->handle, flags, NULL);
    free(path);
    TRY(from_sqlite(database, result, err));
    /* One daemon has the folder to itself. Saying so also spares the log its shared memory, which a
     * network file system cannot provide. */
    return database_execute(database, "PRAGMA locking_mode = EXCLUSIVE", err);
}

static off_t size_of(const char *folder, const char *name)
{
    struct stat file;
    char *path = text_format("%s/%s", folder, name);
    off_t size = stat(path, &file) == 0 ? file.st_size : 0;
    free(path);
    return size;
}

static enum status refuse_as_lost(const char *folder, struct error *err)
{
    return FAIL(err, WQ_CONFLICT,
                "%.300s has stored data, but its " DATABASE_FILE " is missing or empty; put that "
                "back, or restore a backup. To start afresh, use another folder",
                folder);
}

/* Changes nothing. SQLite would delete the log of a database that is missing, and would move any
 * other into its file as it closes. */
static enum status examine(struct database *database, const char *folder, bool has_arrays,
                           int64_t *version, struct error *err)
{
    bool has_log = size_of(folder, DATABASE_FILE "-wal") > 0;
    if ((has_arrays || has_log) && size_of(folder, DATABASE_FILE) < PAGE_BYTES)
        return refuse_as_lost(folder, err);
    TRY(connect_to(database, folder, err));
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, (int)has_log, NULL);
    TRY(schema_version(database, schema_steps, version, err));
    if (has_arrays && *version == 0)
        return refuse_as_lost(folder, err);
    TRY(database_execute(database, "SELECT count(*) FROM sqlite_schema", err));
    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    return WQ_OK;
}

static enum status take_up(struct database *database, const char *folder, bool has_arrays,
                           struct error *err)
{
    int64_t version = 0;
    TRY(examine(database, folder, has_arrays, &version, err));
    TRY(reserve_open(&database->reserve, folder, err));
    TRY(database_execute(database, "PRAGMA synchronous = FULL", err));
    /* It lets the file shrink, and can only be chosen before the first table. */
    if (version == 0)
        TRY(database_execute(database, "PRAGMA auto_vacuum = INCREMENTAL", err));
    TRY(schema_migrate(database, schema_steps, err));
    TRY(database_execute(database, "PRAGMA journal_mode = WAL", err));
    TRY(set_pragma(database, "journal_size_limit", database->reserve.size, err));
    checkpoint_as_usual(database);
    /* Debian's SQLite would write zeros over all that is deleted, which takes room in the log. */
    TRY(database_execute(database, "PRAGMA secure_delete = FAST", err));
    TRY(database_execute(database, "PRAGMA temp_store = MEMORY", err));
    /* In KiB. A full list of jobs fits, and so is written once. */
    TRY(database_execute(database, "PRAGMA cache_size = -16384", err));
    TRY(database_execute(database, "PRAGMA foreign_keys = ON", err));
    TRY(database_execute(database, "BEGIN", err));
    TRY(holdings_load(database, err));
    return database_commit(database, err);
}

static enum status close_on_error(enum status status, struct database **database)
{
    if (status != WQ_OK) {
        database_close(*database);
        *database = NULL;
    }
    return status;
}

enum status database_open(const char *folder, bool has_arrays, struct database **database,
                          struct error *err)
{
    /* One thread uses it at a time, so it needs neither locks nor a count of memory under one. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    *database = NEW(struct database);
    return close_on_error(take_up(*database, folder, has_arrays, err), database);
}

enum status database_open_copy(const char *folder, struct database **database, struct error *err)
{
    *database = NEW(struct database);
    return close_on_error(connect_to(*database, folder, err), database);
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
    reserve_close(&database->reserve);
    if (database->file)
        fclose(database->file);
    free(database->prepared);
    free(database);
}
