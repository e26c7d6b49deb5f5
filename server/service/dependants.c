#include "server/service/dependants.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "server/service/dispatch.h"
#include "server/service/ending.h"
#include "server/service/references.h"

void dependants_queue_or_hold(struct job *job)
{
    job->held = job->parents.count > 0;
    if (!job->held)
        queue_push(&job->service->queue, &job->ticket);
    else
        text_copy(job->record.awaited, ID_SIZE, job->parents.items[0].text);
    for (size_t i = 0; i < job->parents.count; i++) {
        /* It was live when the job was stored, and what the store does is heard in order. */
        struct job *parent = job_find(job->service, NULL, job->parents.items[i].text);
        assert(parent);
        id_list_add(&parent->children, job->record.id);
    }
}

/* The job outlives it: should it be cancelled meanwhile, its ending is stored after this. */
struct replanning {
    struct store_call call;
    struct job *job;
    struct job *replanned;
    json_t *offers; /* Its siblings share them, since parents that have succeeded do not change. */
};

static enum status replan(struct database *database, struct store_call *call, struct error *err)
{
    struct replanning *replanning = CONTAINER_OF(call, struct replanning, call);
    const struct job *job = replanning->job;
    struct references references = {
        .database = database, .service = job->service, .offers = replanning->offers};
    struct job_request request = {0};
    struct job_spec spec = {0};
    job_free(replanning->replanned);
    replanning->replanned = NULL;
    enum status status = references_plan_stored(references, job->record.seq, &request, &spec, err);
    if (status == WQ_OK)
        replanning->replanned = job_new(job->service, job->user, &(struct job_record){0},
                                        request.body, request.body_bytes, &spec);
    spec_release(&spec);
    job_request_release(&request);
    return status;
}

static void replanned(struct store_call *call, const struct error *failure)
{
    struct replanning *replanning = CONTAINER_OF(call, struct replanning, call);
    struct job *job = replanning->job;
    if (failure && !job->ending) {
        ending_fail(job, failure, (struct account){0});
    } else if (!job->ending) {
        job_take_work(job, replanning->replanned);
        job->record.awaited[0] = '\0';
        dependants_queue_or_hold(job);
        dispatch_jobs(job->service);
    }
    job_free(replanning->replanned);
    json_decref(replanning->offers);
    free(replanning);
}

static void note_success(struct job *job, const char *parent_id, json_t *offers)
{
    struct id_list *parents = &job->parents;
    for (size_t i = 0; i < parents->count; i++)
        if (strcmp(parents->items[i].text, parent_id) == 0)
            parents->items[i] = parents->items[--parents->count];
    if (parents->count > 0) {
        text_copy(job->record.awaited, ID_SIZE, parents->items[0].text);
        return;
    }
    struct replanning *replanning = NEW(struct replanning);
    *replanning = (struct replanning){.call = {.run = replan, .done = replanned, .lazy = true},
                                      .job = job,
                                      .offers = json_incref(offers)};
    store_submit(&job->service->store, &replanning->call);
}

void dependants_hear_end(const struct job *parent)
{
    const struct job_record *ended = &parent->record;
    json_t *offers = parent->children.count > 0 ? json_object() : NULL;
    for (size_t i = 0; i < parent->children.count; i++) {
        struct job *job = job_find(parent->service, NULL, parent->children.items[i].text);
        if (!job || job->ending)
            continue;
        struct error failure;
        if (ended->state == JOB_SUCCEEDED) {
            note_success(job, ended->id, offers);
        } else {
            job_dependency_failed(ended->id, ended->state, &failure);
            ending_fail(job, &failure, (struct account){0});
        }
    }
    json_decref(offers);
}
