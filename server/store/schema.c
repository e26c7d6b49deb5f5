#include "server/store/schema.h"

#include <inttypes.h>

#include "proto/base.h"
#include "server/store/sql.h"

static const char version_1[] =
    "CREATE TABLE secrets (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;"

    "CREATE TABLE jobs ("
    "  seq INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, owner TEXT NOT NULL,"
    "  op TEXT, gpus INTEGER NOT NULL, priority INTEGER NOT NULL, wanted_backend TEXT NOT NULL,"
    "  state TEXT NOT NULL, attempts INTEGER NOT NULL DEFAULT 0, losses INTEGER NOT NULL DEFAULT 0,"
    "  submitted_us INTEGER NOT NULL, started_us INTEGER, finished_us INTEGER, backend TEXT,"
    "  labels TEXT NOT NULL, workers TEXT, error TEXT, outputs TEXT, info TEXT, metrics TEXT);"
    "CREATE INDEX jobs_by_state ON jobs (state, seq);"

    /* Apart from the job, so that a change of state does not rewrite megabytes of values. */
    "CREATE TABLE requests ("
    "  job INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE, body BLOB NOT NULL);"

    "CREATE TABLE labels ("
    "  job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE, key TEXT NOT NULL,"
    "  value TEXT NOT NULL, PRIMARY KEY (job, key)) WITHOUT ROWID;"
    "CREATE INDEX labels_by_value ON labels (key, value, job);"

    /* Uploads; with `job`, the files of its form; with `name` too, its outputs. Without `bytes`,
       the array is a file. */
    "CREATE TABLE data ("
    "  seq INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, owner TEXT NOT NULL,"
    "  job INTEGER REFERENCES jobs ON DELETE CASCADE, name TEXT, dtype TEXT NOT NULL,"
    "  dims TEXT NOT NULL, created_us INTEGER NOT NULL, warnings TEXT NOT NULL, bytes BLOB);"
    "CREATE INDEX data_by_job ON data (job, name);"

    /* The inputs of live jobs, which therefore cannot be deleted. */
    "CREATE TABLE needs ("
    "  job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,"
    "  data TEXT NOT NULL REFERENCES data (id), PRIMARY KEY (job, data)) WITHOUT ROWID;"
    "CREATE INDEX needs_by_data ON needs (data);"

    /* Kept running, since counting a long history takes a noticeable time even with an index. */
    "CREATE TABLE job_counts ("
    "  owner TEXT NOT NULL, op TEXT NOT NULL, state TEXT NOT NULL, count INTEGER NOT NULL,"
    "  PRIMARY KEY (owner, op, state)) WITHOUT ROWID;"
#define COUNT_JOB(row, change)                                                                     \
    "  INSERT INTO job_counts VALUES (" row ".owner, ifnull(" row ".op, ''), " row                 \
    ".state, " change ")"                                                                          \
    "  ON CONFLICT DO UPDATE SET count = count + excluded.count;"
    // clang-format off
    "CREATE TRIGGER job_added AFTER INSERT ON jobs BEGIN" COUNT_JOB("new", "1") " END;"
    "CREATE TRIGGER job_removed AFTER DELETE ON jobs BEGIN" COUNT_JOB("old", "-1") " END;"
    "CREATE TRIGGER job_moved AFTER UPDATE OF state ON jobs BEGIN"
        COUNT_JOB("old", "-1") COUNT_JOB("new", "1") " END;";
// clang-format on

static const char version_2[] = "ALTER TABLE jobs ADD COLUMN log TEXT;"
                                "ALTER TABLE jobs ADD COLUMN user_code INTEGER NOT NULL DEFAULT 0;";

static const char version_3[] =
    "ALTER TABLE jobs ADD COLUMN trace TEXT;"
    "CREATE INDEX jobs_by_op ON jobs (op, seq);"

    /* The outputs that a job promises to those that wait for it, and what its paths led to. */
    "ALTER TABLE requests ADD COLUMN outputs TEXT;"
    "ALTER TABLE requests ADD COLUMN files TEXT;"

    /* The jobs that live jobs waited for, which therefore cannot be deleted. */
    "CREATE TABLE parents ("
    "  job INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,"
    "  parent INTEGER NOT NULL REFERENCES jobs, PRIMARY KEY (job, parent)) WITHOUT ROWID;"
    "CREATE INDEX parents_by_parent ON parents (parent);"

    "CREATE TABLE keys ("
    "  first_job INTEGER PRIMARY KEY, job_count INTEGER NOT NULL, is_list INTEGER NOT NULL,"
    "  owner TEXT NOT NULL, key TEXT NOT NULL, UNIQUE (owner, key));"

    /* By label too; an empty key stands for all jobs. job_counts.c keeps them. */
    "CREATE TABLE counts ("
    "  key TEXT NOT NULL, value TEXT NOT NULL, owner TEXT NOT NULL, op TEXT NOT NULL,"
    "  state TEXT NOT NULL, count INTEGER NOT NULL,"
    "  PRIMARY KEY (key, value, owner, op, state)) WITHOUT ROWID;"
    "INSERT INTO counts SELECT '', '', * FROM job_counts;"
    "INSERT INTO counts SELECT key, value, owner, ifnull(op, ''), state, count(*)"
    "  FROM labels JOIN jobs ON seq = job GROUP BY 1, 2, 3, 4, 5;"
    "DROP TRIGGER job_added; DROP TRIGGER job_removed; DROP TRIGGER job_moved;"
    "DROP TABLE job_counts;";

static const char version_4[] = "ALTER TABLE jobs ADD COLUMN warnings TEXT;";

static const char version_5[] =
    /* With `facts`, the row is a graph, and its `dtype` and `dims` mean nothing. */
    "ALTER TABLE data ADD COLUMN facts TEXT;"

    /* The graph whose vertices label an output. It stays, though `deleted`, while one names it. */
    "ALTER TABLE data ADD COLUMN graph TEXT REFERENCES data (id);"
    "ALTER TABLE data ADD COLUMN deleted INTEGER NOT NULL DEFAULT 0;"
    "CREATE INDEX data_by_graph ON data (graph) WHERE graph IS NOT NULL;";

static const char version_6[] =
    /* `digest` is the token's SHA-256. The first token leaves `secrets` at the next start. */
    "CREATE TABLE tokens ("
    "  id TEXT PRIMARY KEY, digest BLOB NOT NULL, user TEXT NOT NULL, role TEXT NOT NULL,"
    "  created_us INTEGER NOT NULL) WITHOUT ROWID;"

    /* A quota of -1 is the daemon's. `run_s` is what was used on the day `run_day` since 1970. */
    "CREATE TABLE users ("
    "  name TEXT PRIMARY KEY, quota_jobs INTEGER NOT NULL, quota_bytes INTEGER NOT NULL,"
    "  quota_run_s REAL NOT NULL, run_day INTEGER NOT NULL, run_s REAL NOT NULL) WITHOUT ROWID;"

    "CREATE INDEX jobs_by_owner ON jobs (owner, seq);";

static const char version_7[] =
    /* holdings.c fills it when it finds it empty. */
    "CREATE TABLE holdings (owner TEXT PRIMARY KEY, bytes INTEGER NOT NULL) WITHOUT ROWID;"

    /* What a live job counts for on top of its row. */
    "ALTER TABLE jobs ADD COLUMN promised_bytes INTEGER NOT NULL DEFAULT 0;"
    "CREATE INDEX jobs_by_end ON jobs (owner, finished_us) WHERE finished_us IS NOT NULL;"

    /* A new folder keeps jobs for 30 days. Earlier formats promised to keep them for ever. */
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;"
    "INSERT INTO settings SELECT 'keep_for_us', iif(user_version = 0, 2592000000000, 0)"
    "  FROM pragma_user_version;"
    "INSERT INTO settings VALUES ('keep_bytes', 0);";

const char *const schema_steps[] = {version_1, version_2, version_3, version_4,
                                    version_5, version_6, version_7, NULL};

static enum status apply_steps(struct database *database, const char *const *steps, int64_t from,
                               struct error *err)
{
    TRY(database_execute(database, "BEGIN", err));
    for (; steps[from]; from++)
        TRY(from_sqlite(database, sqlite3_exec(database->handle, steps[from], NULL, NULL, NULL),
                        err));
    char stamp[48];
    snprintf(stamp, sizeof stamp, "PRAGMA user_version = %" PRId64, from);
    TRY(database_execute(database, stamp, err));
    return database_execute(database, "COMMIT", err);
}

static int64_t count_steps(const char *const *steps)
{
    int64_t count = 0;
    while (steps[count])
        count++;
    return count;
}

enum status schema_version(struct database *database, const char *const *steps, int64_t *version,
                           struct error *err)
{
    TRY(sql_integer(database, "PRAGMA user_version", NULL, version, err));
    if (*version < 0 || *version > count_steps(steps))
        return FAIL(err, WQ_CONFLICT,
                    "the state folder has format %" PRId64
                    ", from a newer warpq; this one reads up to %" PRId64,
                    *version, count_steps(steps));
    return WQ_OK;
}

enum status schema_migrate(struct database *database, const char *const *steps, struct error *err)
{
    int64_t version = 0;
    TRY(schema_version(database, steps, &version, err));
    enum status status = steps[version] ? apply_steps(database, steps, version, err) : WQ_OK;
    if (status != WQ_OK)
        sqlite3_exec(database->handle, "ROLLBACK", NULL, NULL, NULL);
    return status;
}
