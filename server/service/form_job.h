/* Gives each field of a form its place in a job. The order of the fields makes no difference, and
 * none is dropped or overwritten. It blocks, so it runs off the loop. */
#ifndef WARPQ_SERVER_SERVICE_FORM_JOB_H
#define WARPQ_SERVER_SERVICE_FORM_JOB_H

#include "server/service/spool.h"

struct form_job {
    json_t *request;

    /* One for each field. */
    struct form_input {
        /* If the field is a file that is an input, the object that stands for it in the request.
         * That is empty, for the caller to fill in. */
        json_t *json;
        bool is_graph;
        char pointer[sizeof((struct error){0}).field]; /* To its first place there. */
    } * inputs;
    size_t field_count;
};

/* This also sets the files' options. The caller releases `job`, after an error too. */
enum status form_job_build(struct fields fields, struct form_job *job, struct error *err);
void form_job_release(struct form_job *job);

#endif
