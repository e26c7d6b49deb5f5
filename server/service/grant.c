#include "server/service/grant.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "proto/json.h"
#include "server/service/grant_files.h"
#include "server/service/worker.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *grants; /* A `tsearch` tree of those in force. */

bool grant_note_sight(const struct service *service, json_t *identity)
{
    bool sees = strcmp(json_text_at(identity, "folder_mark"), service->folder_mark) == 0;
    json_object_del(identity, "folder_mark");
    json_object_set_new(identity, "remote_data", json_boolean(!sees));
    return !sees;
}

/* Members read each other's spills, so they all go one way, and no file system's cache comes
 * between them. */
static bool any_is_remote(struct seat *const *seats, int members)
{
    for (int m = 0; m < members; m++)
        if (json_is_true(json_member(worker_of(seats[m])->identity, "remote_data")))
            return true;
    return false;
}

struct grant *grant_new(const struct job *job, const char *attempt, struct seat *const *seats,
                        json_t *head)
{
    if (!any_is_remote(seats, job->ticket.gpus))
        return NULL;
    struct grant *grant = NEW(struct grant);
    text_copy(grant->attempt, sizeof grant->attempt, attempt);
    secret_generate(grant->capability);
    grant->folder = job->service->folder;
    grant->work = packed_work_join(&job->work, &grant->work_bytes);
    grant->holders = 1;
    pthread_mutex_init(&grant->lock, NULL);
    pthread_mutex_init(&grant->sync_lock, NULL);
    pthread_mutex_lock(&lock);
    if (!tsearch(grant, &grants, id_compare))
        abort();
    pthread_mutex_unlock(&lock);
    json_object_set_new(head, "capability", json_string(grant->capability));
    return grant;
}

static void let_go(uv_work_t *work)
{
    grant_release(work->data);
}

static void has_let_go(uv_work_t *work, int result)
{
    (void)result;
    free(work);
}

void grant_revoke(struct grant **grant, uv_loop_t *loop)
{
    struct grant *ended = *grant;
    *grant = NULL;
    if (!ended)
        return;
    pthread_mutex_lock(&lock);
    tdelete(ended, &grants, id_compare);
    ended->revoked = true;
    pthread_mutex_unlock(&lock);
    if (!ended->was_used) {
        grant_release(ended);
        return;
    }
    /* Closing a large spill frees its blocks, which takes too long for the loop. */
    uv_work_t *work = NEW(uv_work_t);
    work->data = ended;
    uv_queue_work(loop, work, let_go, has_let_go);
}

static enum status refuse(struct error *err)
{
    return FAIL(err, WQ_FORBIDDEN, "the attempt is over, or the capability is not its own");
}

enum status grant_find(const char *attempt, const char *capability, struct grant **grant,
                       struct error *err)
{
    pthread_mutex_lock(&lock);
    struct grant *const *found = tfind(attempt, &grants, id_compare);
    *grant = found && secret_matches((*found)->capability, capability) ? *found : NULL;
    if (*grant) {
        (*grant)->holders++;
        (*grant)->was_used = true;
    }
    pthread_mutex_unlock(&lock);
    return *grant ? WQ_OK : refuse(err);
}

enum status grant_check(const struct grant *grant, struct error *err)
{
    return grant->revoked ? refuse(err) : WQ_OK;
}

void grant_release(struct grant *grant)
{
    if (--grant->holders > 0)
        return;
    grant_files_close(grant);
    pthread_mutex_destroy(&grant->lock);
    pthread_mutex_destroy(&grant->sync_lock);
    free(grant->work);
    free(grant);
}
