/* A form's fields, through to the plan of their job. Each line is NAME=TEXT, or NAME=@ for a file.
 */
#include <stdlib.h>
#include <string.h>

#include "proto/json.h"
#include "server/service/form_job.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/plans.h"

enum { MAX_FIELDS = 32 };

static void plan(struct form_job *job)
{
    for (size_t i = 0; i < job->field_count; i++)
        json_object_set_new(job->inputs[i].json, "data", json_string("float32[4,4]"));
    char *body = json_dumps(job->request, JSON_ENCODE_ANY);
    REQUIRE(body);
    struct error err = {0};
    enum status status = job_list_read(body, strlen(body), fuzz_plan, NULL, &err);
    if (status != WQ_OK)
        fuzz_check_refusal(status, &err);
    free(body);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct field items[MAX_FIELDS];
    struct fields fields = {items, 0};
    char *lines = fuzz_text(data, size);
    for (char *rest = lines, *text = NULL;
         fields.count < MAX_FIELDS && (text = strsep(&rest, "\n"));) {
        char *name = strsep(&text, "=");
        if (text) /* A file comes with its text loaded, so that it needs no disk. */
            items[fields.count++] =
                (struct field){.name = name,
                               .file = *text == '@' ? NEW(struct incoming) : NULL,
                               .text = text + (*text == '@'),
                               .text_bytes = strlen(text + (*text == '@'))};
    }
    struct form_job job;
    struct error err = {0};
    enum status status = form_job_build(fields, &job, &err);
    if (status == WQ_OK)
        plan(&job);
    else
        fuzz_check_refusal(status, &err);
    form_job_release(&job);
    for (size_t i = 0; i < fields.count; i++)
        free(items[i].file);
    free(lines);
    return 0;
}
