/* Migrations from each stored format. */
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <string.h>

#include "server/store/data_table.h"
#include "server/store/job_removal.h"
#include "server/store/job_search.h"
#include "server/store/schema.h"
#include "server/store/sql.h"

#define FIRST "CREATE TABLE t (a); INSERT INTO t VALUES (7)"
#define SECOND "ALTER TABLE t ADD COLUMN b DEFAULT 1"

static int open_at_version_1(void **state)
{
    struct database *database = *state = NEW(struct database);
    struct error err;
    sqlite3_open(":memory:", &database->handle);
    return (int)schema_migrate(database, (const char *const[]){FIRST, NULL}, &err);
}

static int close_database(void **state)
{
    database_close(*state);
    return 0;
}

static int64_t ask(struct database *database, const char *sql)
{
    int64_t number = -1;
    struct error err;
    assert_ok(sql_integer(database, sql, NULL, &number, &err), &err);
    return number;
}

static void only_the_missing_steps_run_and_rows_are_kept(void **state)
{
    struct error err;
    for (int time = 0; time < 2; time++)
        assert_ok(schema_migrate(*state, (const char *const[]){FIRST, SECOND, NULL}, &err), &err);
    assert_int_equal(ask(*state, "SELECT sum(a + b) FROM t"), 8);
    assert_int_equal(ask(*state, "PRAGMA user_version"), 2);
}

static void a_failed_migration_changes_nothing(void **state)
{
    struct error err;
    assert_int_equal(schema_migrate(*state,
                                    (const char *const[]){FIRST, "DELETE FROM t", "nonsense", NULL},
                                    &err),
                     WQ_INTERNAL);
    assert_int_equal(ask(*state, "SELECT count(*) FROM t"), 1);
    assert_int_equal(ask(*state, "PRAGMA user_version"), 1);
}

static struct database *open_in_format(size_t version)
{
    struct database *database = NEW(struct database);
    const char **steps = alloc_zeroed(version + 1, sizeof *steps);
    struct error err;
    memcpy(steps, schema_steps, version * sizeof *steps);
    sqlite3_open(":memory:", &database->handle);
    assert_ok(schema_migrate(database, steps, &err), &err);
    free(steps);
    return database;
}

TEST(a_job_stored_in_the_first_format_reads_whole)
{
    struct database *database = open_in_format(1);
    struct error err;
    assert_ok(
        database_execute(database,
                         "INSERT INTO jobs (id, owner, op, gpus, priority, wanted_backend, state, "
                         "submitted_us, labels, metrics)"
                         " VALUES ('j', 'admin', 'fill', 2, 5, 'cpu', 'succeeded', 9, '{}', '[1]')",
                         &err),
        &err);
    assert_ok(schema_migrate(database, schema_steps, &err), &err);

    struct job_record record = {0};
    assert_ok(job_table_get(database, "admin", "j", &record, &err), &err);
    assert_true(record.state == JOB_SUCCEEDED && record.gpus == 2 && record.priority == 5);
    assert_string_equal(record.metrics, "[1]");
    assert_true(!record.log && !record.user_code && !record.warnings);
    record_release(&record);
    database_close(database);
}

static int64_t count_of(struct database *database, const char *key, const char *value,
                        enum job_state state)
{
    struct job_filter filter = {
        .owner = "admin", .labels = {{key, value}}, .label_count = key != NULL};
    int64_t counts[JOB_STATE_COUNT];
    struct error err;
    assert_ok(job_search_count(database, &filter, counts, &err), &err);
    return counts[state];
}

TEST(jobs_stored_in_the_second_format_are_counted_by_label_from_then_on)
{
    struct database *database = open_in_format(2);
    struct error err;
    assert_ok(
        database_execute(database,
                         "INSERT INTO jobs (id, owner, gpus, priority, wanted_backend, state, "
                         "submitted_us, labels) SELECT column1, 'admin', 1, 0, 'auto', column2, 9, "
                         "json_object('run', column3) FROM (VALUES ('a', 'queued', 'x'), "
                         "('b', 'queued', 'y'), ('c', 'failed', 'x'))",
                         &err),
        &err);
    assert_ok(database_execute(
                  database,
                  "INSERT INTO labels SELECT seq, key, value FROM jobs, json_each(jobs.labels)",
                  &err),
              &err);
    assert_ok(schema_migrate(database, schema_steps, &err), &err);
    assert_int_equal(count_of(database, NULL, NULL, JOB_QUEUED), 2);
    assert_int_equal(count_of(database, "run", "x", JOB_QUEUED), 1);

    struct job_record record = {0};
    assert_ok(job_table_get(database, "admin", "a", &record, &err), &err);
    record.state = JOB_FAILED;
    assert_ok(job_table_update(database, &record, &err), &err);
    assert_int_equal(count_of(database, NULL, NULL, JOB_QUEUED), 1);
    assert_int_equal(count_of(database, "run", "x", JOB_QUEUED), 0);
    assert_int_equal(count_of(database, "run", "x", JOB_FAILED), 2);
    record_release(&record);
    database_close(database);
}

static const char rows_of_format_4[] =
    "INSERT INTO jobs (id, owner, gpus, priority, wanted_backend, state, submitted_us, labels)"
    "  VALUES ('ended', 'admin', 1, 0, 'auto', 'succeeded', 9, '{}'),"
    "         ('live', 'admin', 1, 0, 'auto', 'queued', 9, '{}');"
    "INSERT INTO data (id, owner, job, name, dtype, dims, created_us, warnings, bytes)"
    "  VALUES ('upload', 'admin', NULL, NULL, 'uint8', '[2]', 9, '[]', x'0708'),"
    "         ('output', 'admin', 1, 'out', 'float32', '[100000]', 9, '[]', NULL),"
    "         ('copy', 'admin', NULL, 'copy', 'uint8', '[1]', 9, '[]', x'01');"
    "INSERT INTO needs VALUES (2, 'upload'), (2, 'copy');";

TEST(arrays_stored_in_the_fourth_format_keep_their_bytes_and_their_lifetimes)
{
    struct database *database = open_in_format(4);
    struct error err;
    assert_int_equal(sqlite3_exec(database->handle, rows_of_format_4, NULL, NULL, NULL), SQLITE_OK);
    assert_ok(schema_migrate(database, schema_steps, &err), &err);
    assert_ok(database_execute(database, "PRAGMA foreign_keys = ON", &err), &err);
    assert_int_equal(
        ask(database, "SELECT count(*) FROM data WHERE coalesce(facts, graph, deleted) = 0"), 3);

    struct data_row row = {0};
    assert_ok(data_table_get(database, "admin", "upload", &row, &err), &err);
    assert_memory_equal(row.bytes, "\7\10", 2);
    assert_ok(data_table_get(database, "admin", "output", &row, &err), &err);
    assert_true(!row.bytes && shape_bytes(&row.shape) == 400000);
    assert_string_equal(row.job_id, "ended");
    data_row_release(&row);

    struct data_rows rows = {0};
    assert_int_equal(data_table_check_unused(database, "upload", &err), WQ_CONFLICT);
    assert_ok(data_table_let_go(database, 2, &rows, &err), &err);
    assert_true(rows.count == 1 && strcmp(rows.items[0].id, "copy") == 0);
    assert_ok(data_table_uploads(database, "admin", (struct page){9, 9}, &rows, &err), &err);
    assert_true(rows.count == 1 && strcmp(rows.items[0].id, "upload") == 0);
    data_rows_release(&rows);
    database_close(database);
}

static const char rows_of_format_6[] =
    "INSERT INTO jobs (id, owner, gpus, priority, wanted_backend, state, submitted_us, finished_us,"
    "  labels, log) VALUES ('ended', 'ann', 1, 0, 'auto', 'succeeded', 9, 10, '{}', "
    "'\"\xc3\xa9\"'),"
    "                      ('live', 'bob', 1, 0, 'auto', 'queued', 9, NULL, '{}', NULL);"
    "INSERT INTO requests VALUES (1, x'7b7d', NULL, NULL), (2, x'7b207d', NULL, '{}');"
    "INSERT INTO data (id, owner, job, name, dtype, dims, created_us, warnings, bytes)"
    "  VALUES ('upload', 'bob', NULL, NULL, 'uint8', '[2]', 9, '[]', x'0708'),"
    "         ('output', 'ann', 1, 'out', 'float32', '[100000]', 9, '[]', NULL);";

static int64_t stored_by(struct database *database, const char *owner)
{
    int64_t bytes = -1;
    struct error err;
    assert_ok(sql_integer(database, "SELECT bytes FROM holdings WHERE owner = ?",
                          SQL_VALUES(SQL_STR(owner)), &bytes, &err),
              &err);
    return bytes;
}

TEST(what_the_sixth_format_stored_is_counted_for_its_users_and_comes_off_again)
{
    struct database *database = open_in_format(6);
    struct error err;
    assert_int_equal(sqlite3_exec(database->handle, rows_of_format_6, NULL, NULL, NULL), SQLITE_OK);
    assert_ok(schema_migrate(database, schema_steps, &err), &err);
    assert_ok(database_execute(database, "BEGIN", &err), &err);
    assert_ok(holdings_load(database, &err), &err);
    assert_ok(database_commit(database, &err), &err);
    /* A job's row, labels, request and log or files; an array's row, warnings and elements. */
    assert_int_equal(stored_by(database, "ann"), 512 + 8 + 2 + 4 + 256 + 2 + 400000);
    assert_int_equal(stored_by(database, "bob"), 512 + 8 + 3 + 2 + 256 + 2 + 2);

    struct job_record record = {0};
    struct data_rows gone = {0};
    assert_ok(job_table_get(database, "ann", "ended", &record, &err), &err);
    assert_ok(database_execute(database, "BEGIN", &err), &err);
    assert_ok(job_remove(database, &record, &gone, &err), &err);
    assert_ok(database_commit(database, &err), &err);
    assert_int_equal(stored_by(database, "ann"), 0);
    assert_true(gone.count == 1 && strcmp(gone.items[0].id, "output") == 0);
    data_rows_release(&gone);
    record_release(&record);
    database_close(database);
}

TEST(only_a_new_folder_keeps_jobs_for_thirty_days_and_a_migrated_one_for_ever)
{
    for (size_t format = 0; format <= 6; format++) {
        struct database *database = open_in_format(format);
        struct error err;
        assert_ok(schema_migrate(database, schema_steps, &err), &err);
        assert_int_equal(ask(database, "SELECT value FROM settings WHERE name = 'keep_for_us'"),
                         format == 0 ? (int64_t)30 * 86400 * 1000000 : 0);
        database_close(database);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_stored_in_the_first_format_reads_whole),
        cmocka_unit_test(jobs_stored_in_the_second_format_are_counted_by_label_from_then_on),
        cmocka_unit_test(arrays_stored_in_the_fourth_format_keep_their_bytes_and_their_lifetimes),
        cmocka_unit_test(what_the_sixth_format_stored_is_counted_for_its_users_and_comes_off_again),
        cmocka_unit_test(only_a_new_folder_keeps_jobs_for_thirty_days_and_a_migrated_one_for_ever),
        cmocka_unit_test_setup_teardown(only_the_missing_steps_run_and_rows_are_kept,
                                        open_at_version_1, close_database),
        cmocka_unit_test_setup_teardown(a_failed_migration_changes_nothing, open_at_version_1,
                                        close_database),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
