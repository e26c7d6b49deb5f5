#include "server/service/tokens.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "proto/json.h"
#include "proto/log.h"
#include "proto/spec.h"
#include "server/service/render.h"
#include "server/service/users.h"

enum { MAX_TOKENS = 10000 };

struct change {
    struct store_call call;
    struct asker *asker;
    struct token_row row;
    char token[SECRET_SIZE];
    const char *revoked_id;
};

static struct change *change_of(struct store_call *call)
{
    return CONTAINER_OF(call, struct change, call);
}

void tokens_admit(struct service *service, const struct token_row *row)
{
    keyring_add(&service->keyring, row);
    users_get(service, row->user);
}

static void load_token(void *service, const struct token_row *row)
{
    tokens_admit(service, row);
}

enum status tokens_load(struct service *service, struct database *database, struct error *err)
{
    return token_table_visit(database, load_token, service, err);
}

static json_t *describe(const struct token_row *row, const char *token)
{
    char created[CLOCK_TEXT_SIZE];
    return json_pack("{s:s, s:s*, s:o, s:s, s:s}", "id", row->id, "token", token, "user",
                     json_lossy_string(row->user), "role", role_names[row->role], "created_at",
                     clock_format(row->created_us, created));
}

char *tokens_describe(const struct service *service)
{
    json_t *tokens = json_array();
    for (size_t i = 0; i < service->keyring.count; i++)
        json_array_append_new(tokens, describe(service->keyring.rows[i], NULL));
    return json_take_text(json_pack("{s:o}", "tokens", tokens));
}

struct wish {
    const char *user;
    enum role role;
};

static const struct param fields[] = {
    {.name = "user", .type = PARAM_TEXT, .offset = offsetof(struct wish, user)},
    {.name = "role",
     .type = PARAM_CHOICE,
     .choices = role_names,
     .fallback = "\"user\"",
     .offset = offsetof(struct wish, role)},
    {0},
};

static enum status read_wish(json_t *request, struct wish *wish, struct error *err)
{
    if (!json_is_object(request))
        return FAIL(
            err, WQ_INVALID,
            "the body must be an object such as {\"user\": \"ann\", \"role\": \"user\"}, not %s",
            json_kind(request));
    TRY(params_parse(fields, "field", NULL, request, wish, err));
    return error_under(user_check_name(wish->user, err), err, "user");
}

static enum status insert(struct database *database, struct store_call *call, struct error *err)
{
    return token_table_insert(database, &change_of(call)->row, err);
}

static void inserted(struct store_call *call, const struct error *failure)
{
    struct change *change = change_of(call);
    struct asker *asker = change->asker;
    const struct token_row *row = &change->row;
    if (!failure) {
        tokens_admit(asker->service, row);
        log_info("'%s' made the token %s for the %s '%s'", asker->owner, row->id,
                 role_names[row->role], row->user);
    }
    asker->answer(asker, failure, failure ? NULL : json_take_text(describe(row, change->token)));
    free(change);
}

enum status tokens_create(struct asker *asker, const char *body, size_t body_bytes,
                          struct error *err)
{
    if (asker->service->keyring.count >= MAX_TOKENS)
        return FAIL_FOR(3600, err, WQ_QUOTA, "there are %d tokens, which is the limit; revoke one",
                        MAX_TOKENS);
    json_t *request = NULL;
    struct wish wish = {0};
    TRY(spec_load(body, body_bytes, &request, err));
    enum status status = read_wish(request, &wish, err);
    if (status == WQ_OK) {
        struct change *change = NEW(struct change);
        *change = (struct change){.call = {.run = insert, .done = inserted}, .asker = asker};
        secret_generate(change->token);
        change->row = keyring_row_for(change->token, wish.user, wish.role);
        store_submit(&asker->service->store, &change->call);
    }
    json_decref(request);
    return status;
}

static enum status forget(struct database *database, struct store_call *call, struct error *err)
{
    return token_table_delete(database, change_of(call)->revoked_id, err);
}

static void revoked(struct store_call *call, const struct error *failure)
{
    struct asker *asker = change_of(call)->asker;
    const char *id = change_of(call)->revoked_id;
    if (!failure) {
        keyring_remove(&asker->service->keyring, id);
        log_info("'%s' revoked the token %s", asker->owner, id);
    }
    asker->answer(asker, failure, failure ? NULL : render_deleted(id));
    free(change_of(call));
}

void tokens_revoke(struct asker *asker, const char *id)
{
    struct change *change = NEW(struct change);
    *change =
        (struct change){.call = {.run = forget, .done = revoked}, .asker = asker, .revoked_id = id};
    store_submit(&asker->service->store, &change->call);
}
