#include "proto/report.h"

#include "proto/base.h"
#include "proto/cells.h"
#include "proto/report_parts.h"

char *report_print(enum report_kind kind, const json_t *reply)
{
    static void (*const printers[])(FILE *, const json_t *) = {
        [REPORT_JOB] = report_job,         [REPORT_JOBS] = report_jobs,
        [REPORT_WORKERS] = report_workers, [REPORT_DATA] = report_data,
        [REPORT_OPS] = report_ops,         [REPORT_TOKENS] = report_tokens,
        [REPORT_USERS] = report_users,
    };
    struct text text;
    printers[kind](text_open(&text), reply);
    return text_without_controls(text_take(&text));
}
