#include "server/core/record.h"

#include <assert.h>
#include <stdlib.h>

#include "proto/base.h"
#include "proto/json.h"

const char *const job_state_names[JOB_STATE_COUNT + 1] = {"queued", "running", "succeeded",
                                                          "failed", "cancelled"};

#define STRINGS_OF(r)                                                                              \
    {                                                                                              \
        &(r)->owner, &(r)->op, &(r)->labels, &(r)->workers, &(r)->error, &(r)->outputs,            \
            &(r)->info, &(r)->metrics, &(r)->log, &(r)->trace, &(r)->warnings                      \
    }

void record_apply(struct job_record *record, enum job_event event, int64_t now_us)
{
    assert(record->state == (event == JOB_DISPATCHED ? JOB_QUEUED : JOB_RUNNING));
    if (event == JOB_DISPATCHED) {
        record->state = JOB_RUNNING;
        record->started_us = now_us;
        record->attempts++;
        return;
    }
    record->state = JOB_QUEUED;
    record->started_us = 0;
    record->backend = BACKEND_AUTO;
    record->attempts -= event == JOB_RETURNED;
    record->losses += event == JOB_LOST;
    free(record->workers);
    record->workers = NULL;
}

void record_fail(struct job_record *record, const struct error *failure, int64_t now_us)
{
    record->state = JOB_FAILED;
    record->finished_us = now_us;
    record->error = json_take_text(error_to_json(failure));
}

enum status job_dependency_failed(const char *parent_id, enum job_state state, struct error *err)
{
    return FAIL(err, WQ_DEPENDENCY_FAILED, "job %s, whose output this one reads, %s", parent_id,
                state == JOB_CANCELLED ? "was cancelled" : "failed");
}

bool record_has_ended(const struct job_record *record)
{
    return record->state != JOB_QUEUED && record->state != JOB_RUNNING;
}

struct job_record record_copy(const struct job_record *record)
{
    struct job_record copy = *record;
    char **strings[] = STRINGS_OF(&copy);
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        if (*strings[i])
            *strings[i] = text_duplicate(*strings[i]);
    return copy;
}

void record_release(struct job_record *record)
{
    char **strings[] = STRINGS_OF(record);
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        free(*strings[i]);
    *record = (struct job_record){0};
}
