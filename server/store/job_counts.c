#include "server/store/job_counts.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/json.h"
#include "server/store/sql.h"

void job_counts_drop(struct database *database)
{
    struct count_changes *changes = &database->count_changes;
    free(changes->owner);
    free(changes->op);
    free(changes->labels);
    *changes = (struct count_changes){0};
}

/* A row whose count comes to zero goes, or a label that is used once would leave three. */
static enum status write_changes(struct database *database, const char *key, const char *value,
                                 struct error *err)
{
    const struct count_changes *changes = &database->count_changes;
    for (int state = 0; state < JOB_STATE_COUNT; state++) {
        const struct sql_value *row =
            SQL_VALUES(SQL_STR(key), SQL_STR(value), SQL_STR(changes->owner), SQL_STR(changes->op),
                       SQL_STR(job_state_names[state]), SQL_INT(changes->by_state[state]));
        if (changes->by_state[state] != 0)
            TRY(sql_run(database,
                        "INSERT INTO counts VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
                        "count = count + excluded.count",
                        row, NULL, NULL, err));
        if (changes->by_state[state] < 0 && *key)
            TRY(sql_run(database,
                        "DELETE FROM counts WHERE key = ? AND value = ? AND owner = ? AND op = ? "
                        "AND state = ? AND count = 0",
                        row, NULL, NULL, err));
    }
    return WQ_OK;
}

enum status job_counts_settle(struct database *database, struct error *err)
{
    if (!database->count_changes.owner)
        return WQ_OK;
    json_t *labels = json_loads(database->count_changes.labels, 0, NULL);
    enum status status = write_changes(database, "", "", err);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (labels, key, value)
        if (status == WQ_OK)
            status = write_changes(database, key, json_string_value(value), err);
    json_decref(labels);
    job_counts_drop(database);
    return status;
}

enum status job_counts_change(struct database *database, const struct job_record *record,
                              enum job_state state, int by, struct error *err)
{
    struct count_changes *changes = &database->count_changes;
    const char *op = record->op ? record->op : "";
    if (!changes->owner || strcmp(changes->owner, record->owner) != 0 ||
        strcmp(changes->op, op) != 0 || strcmp(changes->labels, record->labels) != 0) {
        TRY(job_counts_settle(database, err));
        changes->owner = text_duplicate(record->owner);
        changes->op = text_duplicate(op);
        changes->labels = text_duplicate(record->labels);
    }
    changes->by_state[state] += by;
    return WQ_OK;
}
