#include "server/service/users.h"

#include <search.h>
#include <stdlib.h>

#include "proto/base.h"
#include "proto/log.h"
#include "server/store/user_table.h"

void users_apply_quota(const struct service *service, struct user *user, struct quota own)
{
    const struct quota *usual = &service->settings.quota;
    user->own_quota = own;
    user->quota = (struct quota){own.jobs < 0 ? usual->jobs : own.jobs,
                                 own.stored_bytes < 0 ? usual->stored_bytes : own.stored_bytes,
                                 own.run_s < 0 ? usual->run_s : own.run_s};
}

static struct user *user_at(const void *node)
{
    return CONTAINER_OF(*(char *const *)node, struct user, name);
}

struct user *users_find(const struct service *service, const char *name)
{
    const void *node = tfind(name, &service->users, id_compare);
    return node ? user_at(node) : NULL;
}

struct user *users_get(struct service *service, const char *name)
{
    struct user *user = users_find(service, name);
    if (user)
        return user;
    user = NEW(struct user);
    text_copy(user->name, sizeof user->name, name);
    users_apply_quota(service, user, (struct quota){QUOTA_UNSET, QUOTA_UNSET, QUOTA_UNSET});
    if (!tsearch(user->name, &service->users, id_compare))
        abort();
    return user;
}

struct visitor {
    void (*visit)(void *context, struct user *);
    void *context;
};

static void visit_node(const void *node, VISIT order, void *context)
{
    const struct visitor *visitor = context;
    if (order == postorder || order == leaf)
        visitor->visit(visitor->context, user_at(node));
}

void users_visit(const struct service *service, void (*visit)(void *context, struct user *),
                 void *context)
{
    twalk_r(service->users, visit_node, &(struct visitor){visit, context});
}

static void load_user(void *service, const struct user_row *row)
{
    struct user *user = users_get(service, row->name);
    users_apply_quota(service, user, row->quota);
    user->run_day = row->run_day;
    user->run_s = row->run_s;
}

enum status users_load(struct service *service, struct database *database, struct error *err)
{
    return user_table_visit(database, load_user, service, err);
}

struct saving {
    struct store_call call;
    struct user_row row;
};

static enum status save(struct database *database, struct store_call *call, struct error *err)
{
    return user_table_set_run_time(database, &CONTAINER_OF(call, struct saving, call)->row, err);
}

static void saved(struct store_call *call, const struct error *failure)
{
    struct saving *saving = CONTAINER_OF(call, struct saving, call);
    if (failure)
        log_warning("cannot store the run time of user '%s': %s", saving->row.name,
                    failure->message);
    free(saving);
}

void users_save(struct service *service, const struct user *user)
{
    struct saving *saving = NEW(struct saving);
    *saving = (struct saving){.call = {.run = save, .done = saved, .lazy = true},
                              .row = {.run_day = user->run_day, .run_s = user->run_s}};
    text_copy(saving->row.name, sizeof saving->row.name, user->name);
    store_submit(&service->store, &saving->call);
}
