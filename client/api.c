#include "client/api.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/interrupt.h"
#include "client/terminal.h"
#include "proto/base.h"
#include "proto/clock.h"

/* The first is for `warpq up & warpq run`. Jobs survive a restart, and so should their client. */
enum { START_UP_S = 10, RESTART_S = 60, PAUSE_US = 100000 };

static bool uses_state(const struct api *api)
{
    return api->state || !access_is_in_environment();
}

static double patience_s(const struct api *api)
{
    if (api->retry_s >= 0)
        return api->retry_s;
    return api->has_answered ? RESTART_S : uses_state(api) ? START_UP_S : 0;
}

static enum status read_answer(struct api *api, const struct call *call,
                               const struct answer *answer, struct error *err)
{
    bool is_success = answer->status == 200 || answer->status == 201;
    api->reply = json_loads(answer->body, JSON_ALLOW_NUL, NULL);
    const json_t *error = json_member(api->reply, "error");
    if (is_success ? !call->sink && !api->reply : !json_member(error, "code")) {
        bool is_gateways = answer->status >= 502 && answer->status <= 504;
        return FAIL(err, is_gateways ? WQ_UNAVAILABLE : WQ_INTERNAL,
                    "%.100s answered %ld, and not as warpq does", api->access.url, answer->status);
    }
    api->has_answered = true;
    if (is_success)
        return WQ_OK;
    error_from_json(error, err);
    text_copy(err->field, sizeof err->field, json_text_at(error, "field"));
    if (err->status == WQ_UNAUTHORIZED && !*api->access.token)
        return FAIL(err, WQ_UNAUTHORIZED, "%.100s asks for a token; set WARPQ_TOKEN",
                    api->access.url);
    return error_status(err);
}

static void forget_reply(struct api *api)
{
    json_decref(api->reply);
    free(api->reply_text);
    api->reply = NULL;
    api->reply_text = NULL;
}

static enum status try_once(struct api *api, const struct call *call, struct answer *answer,
                            struct error *err)
{
    forget_reply(api);
    if (interrupt_is_pending())
        return FAIL(err, WQ_CANCELLED, "interrupted");
    if (!api->access.url)
        TRY(access_find(&api->access, api->state, err));
    if (!api->exchange)
        api->exchange = exchange_new();
    enum status status = exchange_perform(api->exchange, &api->access, call, answer, err);
    api->reply_text = answer->body;
    if (status == WQ_UNAVAILABLE)
        access_release(&api->access); /* It may come back on another port. */
    TRY(status);
    return read_answer(api, call, answer, err);
}

static bool can_be_sent_again(const struct call *call)
{
    for (size_t i = 0; i < call->part_count; i++)
        if (call->parts[i].is_stream)
            return false;
    return true;
}

static bool is_worth_repeating(enum status status, const struct call *call,
                               const struct answer *answer)
{
    if (status != WQ_UNAVAILABLE && status != WQ_BUSY)
        return false;
    bool creates = (call->json || call->parts) && !call->key;
    bool was_turned_down = answer->status == 429 || answer->status == 503;
    bool had_no_effect = was_turned_down || answer->was_cut_short;
    return !answer->was_sent || (can_be_sent_again(call) && (!creates || had_no_effect));
}

static bool empty_sink(const struct call *call)
{
    return call->may_empty_sink && fseek(call->sink, 0, SEEK_SET) == 0 &&
           ftruncate(fileno(call->sink), 0) == 0;
}

enum status api_call(struct api *api, struct call call, struct error *err)
{
    uint64_t failed_ns = 0;
    bool has_told = false;
    for (;;) {
        struct answer answer = {0};
        enum status status = try_once(api, &call, &answer, err);
        if (!is_worth_repeating(status, &call, &answer) ||
            (answer.has_written && !empty_sink(&call)))
            return status;
        failed_ns = failed_ns ? failed_ns : clock_steady_ns();
        double waited_s = 1e-9 * (double)(clock_steady_ns() - failed_ns);
        if (waited_s + (double)answer.retry_after_s >= patience_s(api))
            return status;
        if (waited_s > 1 && !has_told)
            terminal_note("%s; trying for %g s", err->message, patience_s(api));
        has_told = waited_s > 1;
        if (sleep((unsigned)answer.retry_after_s) == 0)
            usleep(PAUSE_US);
    }
}

enum status api_ask(struct api *api, const char *method, char *target, struct error *err)
{
    enum status status = api_call(api, (struct call){.method = method, .target = target}, err);
    free(target);
    return status;
}

bool api_was_refused(enum status status)
{
    return status != WQ_OK && status_http(status) < 500 && status != WQ_UNAUTHORIZED &&
           status != WQ_CANCELLED;
}

void api_release(struct api *api)
{
    forget_reply(api);
    exchange_free(api->exchange);
    access_release(&api->access);
}
