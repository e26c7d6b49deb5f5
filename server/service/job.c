#include "server/service/job.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "proto/log.h"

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

static struct ticket ticket_for(const struct job_spec *spec, struct user *user)
{
    const struct plan *plan = &spec->plan;
    struct weight weight = plan_weigh(plan);
    struct ticket ticket = {.share = &user->share,
                            .priority = spec->priority,
                            .gpus = (int)spec->gpus,
                            .backend = spec->backend,
                            .user_code = plan->user_code,
                            .alone = spec->gpus > 1 || spec->profile || plan->benchmark,
                            .host_s = weight.launches_s + weight.files_s,
                            .kernels_s = weight.kernels_s + weight.user_s,
                            .blind_s = weight.user_s};
    for (size_t a = 0; a < plan->array_count; a++)
        if (plan->arrays[a].reference)
            note_input(&ticket, &plan->arrays[a]);
    return ticket;
}

static char *list_labels(json_t *labels)
{
    size_t bytes = 1;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (labels, key, value)
        bytes += strlen(key) + json_string_length(value) + 2;
    char *list = alloc_zeroed(1, bytes);
    char *next = list;
    json_object_foreach (labels, key, value)
        next = stpcpy(stpcpy(next, key) + 1, json_string_value(value)) + 1;
    return list;
}

void id_list_add(struct id_list *list, const char *id)
{
    text_copy(APPEND(list->items, list->count)->text, ID_SIZE, id);
}

static void note_pins(struct job *job, const struct plan *plan)
{
    for (const struct plan_array *array = plan->arrays; array < plan->arrays + plan->array_count;
         array++) {
        bool is_new_parent = array->origin == ARRAY_PROMISED;
        job->has_pins |= is_new_parent || plan_array_is_stored(array);
        for (size_t i = 0; i < job->parents.count; i++)
            is_new_parent &= strcmp(job->parents.items[i].text, array->id) != 0;
        if (is_new_parent)
            id_list_add(&job->parents, array->id);
    }
}

struct job *job_new(struct service *service, struct user *user, struct job_record *record,
                    const char *request, size_t request_bytes, const struct job_spec *spec)
{
    const struct plan *plan = &spec->plan;
    struct job *job = NEW(struct job);
    job->record = *record;
    *record = (struct job_record){0};
    job->service = service;
    job->user = user;
    job->ticket = ticket_for(spec, user);
    job->labels = list_labels(spec->labels);
    note_pins(job, plan);
    job->timeout_s = spec->timeout_s;
    job->work = packed_work_make(request, request_bytes, plan, &user->queue_bytes);
    job->output_count = plan->output_count;
    job->outputs = alloc_zeroed(plan->output_count, sizeof *job->outputs);
    for (size_t o = 0; o < plan->output_count; o++) {
        text_copy(job->outputs[o].name, sizeof job->outputs[o].name, plan->outputs[o].name);
        const struct plan_array *array = &plan->arrays[plan->outputs[o].array];
        job->outputs[o].shape = array->shape;
        text_copy(job->outputs[o].graph_id, ID_SIZE, array->graph ? array->graph->id : "");
    }
    job->memory_bytes = sizeof *job + job->output_count * sizeof *job->outputs;
    job->memory_bytes += job->record.labels ? 2 * strlen(job->record.labels) : 0;
    user->queue_bytes += job->memory_bytes;
    return job;
}

void job_free(struct job *job)
{
    if (!job)
        return;
    job->user->queue_bytes -= job->memory_bytes;
    record_release(&job->record);
    packed_work_release(&job->work);
    free(job->outputs);
    free(job->labels);
    free(job->parents.items);
    free(job->children.items);
    free(job);
}

void job_take_work(struct job *job, struct job *from)
{
    packed_work_release(&job->work);
    job->work = from->work;
    from->work = (struct packed_work){0};
    job->ticket = from->ticket;
    job->ticket.seq = job->record.seq;
}

void job_admit(struct job *job)
{
    if (!tsearch(job->record.id, &job->service->live_jobs, id_compare))
        abort();
    job->user->live_jobs++;
    job->ticket.seq = job->record.seq;
}

struct job *job_find(const struct service *service, const char *owner, const char *id)
{
    char *const *key = tfind(id, &service->live_jobs, id_compare);
    struct job *job = key ? CONTAINER_OF(*key, struct job, record.id) : NULL;
    return job && (!owner || strcmp(job->record.owner, owner) == 0) ? job : NULL;
}

static bool has_label(const char *labels, const char *key, const char *value)
{
    while (*labels) {
        const char *own_value = labels + strlen(labels) + 1;
        if (strcmp(labels, key) == 0)
            return strcmp(own_value, value) == 0;
        labels = own_value + strlen(own_value) + 1;
    }
    return false;
}

bool job_matches(const struct job *job, const struct job_filter *filter)
{
    for (size_t i = 0; i < filter->label_count; i++)
        if (!has_label(job->labels, filter->labels[i].key, filter->labels[i].value))
            return false;
    return (!filter->owner || strcmp(job->record.owner, filter->owner) == 0) &&
           (!filter->op || (job->record.op && strcmp(job->record.op, filter->op) == 0));
}

struct search {
    const struct job_filter *filter;
    struct job **found;
    size_t count;
};

static void visit(const void *node, VISIT order, void *context)
{
    struct search *search = context;
    struct job *job = CONTAINER_OF(*(char *const *)node, struct job, record.id);
    if ((order == postorder || order == leaf) && job_matches(job, search->filter)) {
        search->found = alloc_grow(search->found, search->count, sizeof(struct job *));
        search->found[search->count++] = job;
    }
}

struct job **job_find_all(const struct service *service, const struct job_filter *filter,
                          size_t *count)
{
    struct search search = {.filter = filter};
    twalk_r(service->live_jobs, visit, &search);
    *count = search.count;
    return search.found;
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

void job_retire(struct job *job)
{
    tdelete(job->record.id, &job->service->live_jobs, id_compare);
    job->user->live_jobs--;
    job_free(job);
}
