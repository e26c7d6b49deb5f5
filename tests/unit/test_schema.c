#include "tests/unit/unit.h"

#include <string.h>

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

TEST(a_job_stored_in_the_first_format_reads_whole)
{
    struct database *database = NEW(struct database);
    struct error err;
    sqlite3_open(":memory:", &database->handle);
    assert_ok(schema_migrate(database, (const char *const[]){schema_steps[0], NULL}, &err), &err);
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
    struct database *database = NEW(struct database);
    struct error err;
    sqlite3_open(":memory:", &database->handle);
    assert_ok(schema_migrate(database,
                             (const char *const[]){schema_steps[0], schema_steps[1], NULL}, &err),
              &err);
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_stored_in_the_first_format_reads_whole),
        cmocka_unit_test(jobs_stored_in_the_second_format_are_counted_by_label_from_then_on),
        cmocka_unit_test_setup_teardown(only_the_missing_steps_run_and_rows_are_kept,
                                        open_at_version_1, close_database),
        cmocka_unit_test_setup_teardown(a_failed_migration_changes_nothing, open_at_version_1,
                                        close_database),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
