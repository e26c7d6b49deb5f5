#include "server/service/job.h"

#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "proto/log.h"
#include "proto/work.h"
#include "server/service/render.h"
#include "server/store/job_table.h"

static void note_input(struct ticket *ticket, const struct plan_array *array)
{
    struct ticket_input input = {plan_array_name(array), plan_weigh_reading(array)};
    for (struct ticket_input *slot = ticket->inputs; slot < ticket->inputs + TICKET_MAX_INPUTS;
         slot++) {
        struct ticket_input other = *slot;
        if (input.reading_s > other.reading_s) {
            *slot = input;
            input = other;
        }
    }
}

static struct ticket ticket_for(const struct job_spec *spec, int64_t seq)
{
    const struct plan *plan = &spec->plan;
    struct weight weight = plan_weigh(plan);
    struct ticket ticket = {.priority = spec->priority,
                            .seq = seq,
                            .gpus = (int)spec->gpus,
                            .backend = spec->backend,
                            .user_code = plan->user_code,
                            .alone = spec->gpus > 1 || spec->profile || plan->benchmark,
                            .host_s = weight.launches_s + weight.files_s,
                            .kernels_s = weight.kernels_s};
    for (size_t a = 0; a < plan->array_count; a++)
        if (plan->arrays[a].reference)
            note_input(&ticket, &plan->arrays[a]);
    return ticket;
}

struct job *job_new(struct service *service, struct job_record *record, const char *request,
                    size_t request_bytes, const struct job_spec *spec)
{
    const struct plan *plan = &spec->plan;
    struct job *job = NEW(struct job);
    job->record = *record;
    *record = (struct job_record){0};
    job->service = service;
    job->ticket = ticket_for(spec, job->record.seq);
    job->timeout_s = spec->timeout_s;
    job->work = work_pack(request, request_bytes, plan, &job->work_bytes);
    job->output_count = plan->output_count;
    job->outputs = alloc_zeroed(plan->output_count, sizeof *job->outputs);
    for (size_t o = 0; o < plan->output_count; o++) {
        text_copy(job->outputs[o].name, sizeof job->outputs[o].name, plan->outputs[o].name);
        job->outputs[o].shape = plan->arrays[plan->outputs[o].array].shape;
    }
    return job;
}

void job_free(struct job *job)
{
    if (!job)
        return;
    record_release(&job->record);
    free(job->work);
    free(job->outputs);
    free(job);
}

/* The tree's keys are the ids inside the jobs. */
static int compare_ids(const void *a, const void *b)
{
    return strcmp(a, b);
}

void job_admit(struct job *job)
{
    if (!tsearch(job->record.id, &job->service->live_jobs, compare_ids))
        abort();
    queue_push(&job->service->queue, &job->ticket);
}

struct job *job_find(const struct service *service, const char *owner, const char *id)
{
    char *const *key = tfind(id, &service->live_jobs, compare_ids);
    struct job *job = key ? CONTAINER_OF(*key, struct job, record.id) : NULL;
    return job && strcmp(job->record.owner, owner) == 0 ? job : NULL;
}

struct saving {
    struct store_call call;
    struct job_record record;
};

static enum status save(struct database *database, struct store_call *call, struct error *err)
{
    return job_table_update(database, &CONTAINER_OF(call, struct saving, call)->record, err);
}

static void saved(struct store_call *call, const struct error *failure)
{
    struct saving *saving = CONTAINER_OF(call, struct saving, call);
    if (failure)
        log_warning("job %s: cannot store its state: %s", saving->record.id, failure->message);
    record_release(&saving->record);
    free(saving);
}

void job_apply(struct job *job, enum job_event event)
{
    record_apply(&job->record, event, clock_wall_us());
    job->unsaved = true;
}

void job_save(struct job *job)
{
    job->unsaved = false;
    struct saving *saving = NEW(struct saving);
    *saving = (struct saving){.call = {.run = save, .done = saved, .lazy = true},
                              .record = record_copy(&job->record)};
    store_submit(&job->service->store, &saving->call);
}

struct waiter {
    uv_timer_t timer;
    struct waiter *next, **link; /* `link` is what points to this one. */
    struct job *job;
    struct asker *asker;
};

static void answer_with(const struct job *job, struct asker *asker)
{
    asker->answer(asker, NULL, render_job(&job->record, &job->service->cluster));
}

static void free_waiter(uv_handle_t *timer)
{
    free(timer->data);
}

static void end_wait(uv_timer_t *timer)
{
    struct waiter *waiter = timer->data;
    *waiter->link = waiter->next;
    if (waiter->next)
        waiter->next->link = waiter->link;
    uv_close((uv_handle_t *)timer, free_waiter);
    answer_with(waiter->job, waiter->asker);
}

void job_await(struct job *job, struct asker *asker, double seconds)
{
    if (seconds <= 0) {
        answer_with(job, asker);
        return;
    }
    struct waiter *waiter = NEW(struct waiter);
    *waiter =
        (struct waiter){.next = job->waiters, .link = &job->waiters, .job = job, .asker = asker};
    if (waiter->next)
        waiter->next->link = &waiter->next;
    job->waiters = waiter;
    uv_timer_init(job->service->loop, &waiter->timer);
    waiter->timer.data = waiter;
    if (isfinite(seconds))
        uv_timer_start(&waiter->timer, end_wait, (uint64_t)ceil(1e3 * seconds), 0);
}

void job_retire(struct job *job)
{
    tdelete(job->record.id, &job->service->live_jobs, compare_ids);
    while (job->waiters)
        end_wait(&job->waiters->timer);
    job_free(job);
}
