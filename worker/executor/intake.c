#include "worker/executor/intake.h"

#include <stdlib.h>
#include <unistd.h>

#include "proto/json.h"
#include "proto/process.h"
#include "worker/comm/rank_link.h"

/* Takes over `message`. */
static void hear(struct runner *runner, struct message message)
{
    struct line *line = &runner->line;
    bool for_main_thread = false;
    if (message_is(&message, "task")) {
        line_add(line, task_new(message, &runner->instruments));
        return;
    }
    if (message_is(&message, "forget")) {
        depot_forget(&runner->depot, (uint64_t)json_integer_at(message.head, "name"), NULL);
        line_ask(line, CHORE_TRIM);
    } else if (message_is(&message, "recount")) {
        depot_recount(&runner->depot);
        line_ask(line, CHORE_TRIM);
    } else if (message_is(&message, "release")) {
        line_ask(line, json_member(message.head, "if_crowded") ? CHORE_EASE : CHORE_RELEASE);
    } else if (message_is(&message, "quit")) {
        line_ask(line, CHORE_QUIT);
    } else {
        for_main_thread =
            !message_is(&message, "cancel") || line_cancel(line, message_attempt(&message));
    }
    if (for_main_thread)
        rank_link_post(message);
    else
        message_release(&message);
}

static void *serve(void *runner)
{
    struct message message;
    struct error err;
    for (rank_link_linger(); rank_link_receive(&message, &err) == WQ_OK; rank_link_linger())
        hear(runner, message);
    _exit(EXIT_FAILURE);
}

enum status intake_start(struct runner *runner, struct error *err)
{
    return process_start_thread(serve, runner, err);
}
