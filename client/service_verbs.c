/* warpq workers, users and token: the verbs for the service itself. */
#include <stdlib.h>

#include "client/commands.h"
#include "client/terminal.h"
#include "client/verb.h"
#include "proto/base.h"
#include "proto/names.h"

struct listing {
    const char *target;
    enum report_kind kind;
};

static enum status print_listing(struct verb *verb, void *options, struct error *err)
{
    const struct listing *listing = options;
    TRY(api_call(&verb->api, (struct call){.target = listing->target}, err));
    verb_print_reply(verb, listing->kind);
    return WQ_OK;
}

int command_workers(int argc, char **argv)
{
    const char *usage = "usage: warpq workers [FLAGS]\nLists the connected workers and their GPUs.";
    return verb_main((struct verb_syntax){.usage = usage}, argc, argv, print_listing,
                     &(struct listing){"/v1/workers", REPORT_WORKERS});
}

int command_users(int argc, char **argv)
{
    const char *usage =
        "usage: warpq users [FLAGS]\nLists what each user has used of their quotas.";
    return verb_main((struct verb_syntax){.usage = usage}, argc, argv, print_listing,
                     &(struct listing){"/v1/users", REPORT_USERS});
}

static enum status create_token(struct verb *verb, const char *user, const char *role,
                                struct error *err)
{
    json_t *request = json_pack("{s:s, s:s*}", "user", user, "role", role);
    if (!request)
        return FAIL(err, WQ_INVALID, "the user's name or role is not text in UTF-8");
    char *body = json_take_text(request);
    enum status status =
        api_call(&verb->api, (struct call){"POST", "/v1/tokens", .json = body}, err);
    free(body);
    TRY(status);
    const json_t *made = verb->api.reply;
    if (verb->as_json) {
        fputs(verb->api.reply_text, stdout);
        return WQ_OK;
    }
    terminal_note("token %s lets %s in as %s; it is shown only this once", json_text_at(made, "id"),
                  user, json_text_at(made, "role"));
    puts(json_text_at(made, "token"));
    return WQ_OK;
}

static enum status revoke_token(struct verb *verb, const char *id, struct error *err)
{
    TRY(verb_check_id(id, err));
    TRY(api_ask(&verb->api, "DELETE", text_format("/v1/tokens/%s", id), err));
    if (verb->as_json)
        fputs(verb->api.reply_text, stdout);
    return WQ_OK;
}

static enum status act_on_tokens(struct verb *verb, void *options, struct error *err)
{
    enum { LIST, CREATE, REVOKE };
    static const char *const actions[] = {"list", "create", "revoke", NULL};
    static const char *const needs[] = {"nothing more", "a user's name", "a token's id"};
    const char *const *role = options;
    int action = LIST;
    if (verb->words.count > 0)
        TRY(names_pick(actions, "action", verb->words.items[0], &action, err));
    if ((verb->words.count == 2) != (action != LIST))
        return FAIL(err, WQ_INVALID, "`warpq token %s` takes %s", actions[action], needs[action]);
    if (action == LIST)
        return print_listing(verb, &(struct listing){"/v1/tokens", REPORT_TOKENS}, err);
    const char *word = verb->words.items[1];
    return action == CREATE ? create_token(verb, word, *role, err) : revoke_token(verb, word, err);
}

int command_token(int argc, char **argv)
{
    const char *role = NULL;
    const struct flag flags[] = {
        {"role", "user|viewer|admin", "what a new token may do [user]", .text = &role},
        {0},
    };
    const char *usage = "usage: warpq token list | create USER | revoke ID [FLAGS]\n"
                        "Manages who may use the daemon. It is for admins.";
    return verb_main((struct verb_syntax){usage, flags, 0, 2}, argc, argv, act_on_tokens, &role);
}
