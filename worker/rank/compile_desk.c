#include "worker/rank/compile_desk.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/json.h"

static void close_question(struct compile_desk *desk)
{
    free(desk->request_text);
    json_decref(desk->attempt);
    desk->request_text = NULL;
    desk->attempt = NULL;
}

static void answer_with(struct compile_desk *desk, const struct message *answer, bool cached)
{
    child_send(desk->guest,
               json_pack("{s:s, s:O, s:O?, s:b}", "type", "compiled", "attempt", desk->attempt,
                         "program", json_member(answer->head, "program"), "cached", cached),
               answer->blob, answer->blob_bytes);
    close_question(desk);
}

static void answer_with_failure(struct compile_desk *desk, const struct error *failure)
{
    struct message answer = {
        .head = json_pack("{s:{s:o}}", "program", "error", error_to_json(failure))};
    answer_with(desk, &answer, false);
    message_release(&answer);
}

static void on_compiler_message(struct child *child, const struct message *message)
{
    struct compile_desk *desk = CONTAINER_OF(child, struct compile_desk, compiler);
    if (!desk->request_text || json_integer_at(message->head, "serial") != desk->serial)
        return;
    program_cache_add(&desk->cache, desk->request_text, message);
    answer_with(desk, message, false);
}

static void on_compiler_end(struct child *child, const char *how)
{
    struct compile_desk *desk = CONTAINER_OF(child, struct compile_desk, compiler);
    struct error failure;
    error_set(&failure, WQ_WORKER_LOST, "the compiler ended with %s", how);
    if (desk->request_text)
        answer_with_failure(desk, &failure);
}

static void on_compiler_stuck(struct child *child)
{
    on_compiler_end(child, "a kill that it does not heed");
}

enum status compile_desk_open(struct compile_desk *desk, struct error *err)
{
    return desk->compiler.pid ? WQ_OK : child_start(&desk->compiler, err);
}

void compile_desk_ask(struct compile_desk *desk, const struct message *question)
{
    json_t *request = json_member(question->head, "request");
    compile_desk_abandon(desk, NULL);
    desk->request_text = json_take_text(json_incref(request));
    desk->attempt = json_string(message_attempt(question));
    const struct message *known = program_cache_find(&desk->cache, desk->request_text);
    struct error failure;
    if (known)
        answer_with(desk, known, true);
    else if (compile_desk_open(desk, &failure) != WQ_OK)
        answer_with_failure(desk, &failure);
    else
        child_send(&desk->compiler,
                   json_pack("{s:s, s:I, s:O?}", "type", "compile", "serial", ++desk->serial,
                             "request", request),
                   NULL, 0);
}

void compile_desk_abandon(struct compile_desk *desk, const char *attempt)
{
    if (!desk->request_text || (attempt && strcmp(json_string_value(desk->attempt), attempt) != 0))
        return;
    child_send(&desk->compiler, message_head("cancel", NULL), NULL, 0);
    close_question(desk);
}

void compile_desk_init(struct compile_desk *desk, struct child *guest)
{
    desk->guest = guest;
    desk->compiler = (struct child){.loop = guest->loop,
                                    .options = guest->options,
                                    .role = "compiler",
                                    .on_message = on_compiler_message,
                                    .on_end = on_compiler_end,
                                    .on_stuck = on_compiler_stuck};
    child_init(&desk->compiler);
}
