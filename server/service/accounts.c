#include "server/service/accounts.h"

#include <stdlib.h>

#include "proto/base.h"
#include "proto/json.h"
#include "proto/log.h"
#include "proto/spec.h"
#include "server/service/dispatch.h"
#include "server/service/run_quota.h"
#include "server/store/user_table.h"

static const struct param limits[] = {
    {.name = "jobs",
     .type = PARAM_INT,
     .optional = true,
     .max = 1e12,
     .offset = offsetof(struct quota, jobs)},
    {.name = "stored_bytes",
     .type = PARAM_INT,
     .optional = true,
     .max = 1e18,
     .offset = offsetof(struct quota, stored_bytes)},
    {.name = "run_s",
     .type = PARAM_REAL,
     .optional = true,
     .max = 1e12,
     .offset = offsetof(struct quota, run_s)},
    {0},
};

static json_t *describe_amounts(struct quota amounts)
{
    return json_pack("{s:I, s:I, s:f}", "jobs", (json_int_t)amounts.jobs, "stored_bytes",
                     (json_int_t)amounts.stored_bytes, "run_s", amounts.run_s);
}

static json_t *describe(const struct user *user)
{
    struct quota used = {user->live_jobs, (int64_t)user->stored_bytes,
                         run_quota_used_s(user, run_quota_now())};
    return json_pack("{s:o, s:o, s:o}", "name", json_lossy_string(user->name), "quota",
                     describe_amounts(user->quota), "used", describe_amounts(used));
}

static void append(void *list, struct user *user)
{
    json_array_append_new(list, describe(user));
}

char *accounts_describe_asker(const struct asker *asker)
{
    return json_take_text(json_pack("{s:o, s:s, s:b}", "user", json_lossy_string(asker->owner),
                                    "role", role_names[asker->role], "needs_token",
                                    !asker->service->settings.no_auth));
}

char *accounts_describe(const struct asker *asker)
{
    json_t *list = json_array();
    if (asker->scope)
        append(list, asker->user);
    else
        users_visit(asker->service, append, list);
    return json_take_text(json_pack("{s:o}", "users", list));
}

struct change {
    struct store_call call;
    struct asker *asker;
    struct user *user;
    struct user_row row;
};

static enum status store_quota(struct database *database, struct store_call *call,
                               struct error *err)
{
    return user_table_set_quota(database, &CONTAINER_OF(call, struct change, call)->row, err);
}

static void quota_stored(struct store_call *call, const struct error *failure)
{
    struct change *change = CONTAINER_OF(call, struct change, call);
    struct asker *asker = change->asker;
    if (!failure) {
        users_apply_quota(asker->service, change->user, change->row.quota);
        log_info("'%s' changed the quota of '%s'", asker->owner, change->user->name);
        dispatch_hear_quota(asker->service, change->user);
    }
    asker->answer(asker, failure, failure ? NULL : json_take_text(describe(change->user)));
    free(change);
}

static enum status read_quota(const char *body, size_t body_bytes, struct quota *quota,
                              struct error *err)
{
    json_t *request = NULL;
    TRY(spec_load(body, body_bytes, &request, err));
    *quota = (struct quota){QUOTA_UNSET, QUOTA_UNSET, QUOTA_UNSET};
    enum status status =
        json_is_object(request)
            ? params_parse(limits, "field", NULL, request, quota, err)
            : FAIL(err, WQ_INVALID, "a quota is an object such as {\"jobs\": 100}, not %s",
                   json_kind(request));
    json_decref(request);
    return status;
}

enum status accounts_set_quota(struct asker *asker, const char *name, const char *body,
                               size_t body_bytes, struct error *err)
{
    struct change change = {.call = {.run = store_quota, .done = quota_stored},
                            .asker = asker,
                            .user = users_find(asker->service, name)};
    if (!change.user)
        return FAIL(err, WQ_NOT_FOUND, "there is no user '%.64s'; make a token for them first",
                    name);
    TRY(read_quota(body, body_bytes, &change.row.quota, err));
    text_copy(change.row.name, sizeof change.row.name, name);
    struct change *kept = alloc_copy(&change, sizeof change);
    store_submit(&asker->service->store, &kept->call);
    return WQ_OK;
}
