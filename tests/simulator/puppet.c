#include "tests/simulator/puppet.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "proto/json.h"
#include "tests/simulator/outcome.h"

#define HEARTBEAT_NS ((uint64_t)HEARTBEAT_MS * 1000000)

static enum status say(const struct puppet *puppet, json_t *head, struct error *err)
{
    return message_send(puppet->fd, head, NULL, 0, err);
}

static enum status dial(struct puppet *puppet, const json_t *access, struct error *err)
{
    char port[NI_MAXSERV];
    snprintf(port, sizeof port, "%d", (int)json_integer_at(access, "port"));
    struct addrinfo *address = NULL;
    int result = getaddrinfo(json_text_at(access, "host"), port,
                             &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &address);
    if (result != 0)
        return FAIL(err, WQ_UNAVAILABLE, "cannot find the daemon: %s", gai_strerror(result));
    puppet->fd = socket(address->ai_family, SOCK_STREAM, 0);
    bool connected =
        puppet->fd >= 0 &&
        setsockopt(puppet->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0 &&
        connect(puppet->fd, address->ai_addr, address->ai_addrlen) == 0;
    enum status status = connected ? WQ_OK : FAIL_ERRNO(err, "dial the daemon");
    freeaddrinfo(address);
    return status;
}

enum status puppet_join(struct puppet *puppet, const json_t *access, json_t *identity,
                        struct error *err)
{
    json_t *hello = json_pack("{s:s, s:i, s:s, s:o}", "type", "hello", "protocol", PROTOCOL_VERSION,
                              "key", json_text_at(access, "key"), "worker", identity);
    if (dial(puppet, access, err) != WQ_OK) {
        json_decref(hello);
        return error_status(err);
    }
    puppet->beat_heard_ns = clock_steady_ns();
    puppet->beat_due_ns = puppet->beat_heard_ns + HEARTBEAT_NS;
    return say(puppet, hello, err);
}

static enum status begin_first(struct puppet *puppet, struct error *err)
{
    const struct message *task = puppet->line;
    if (json_array_size(json_member(task->head, "ranks")) > 1)
        return say(puppet, message_head("ready", message_attempt(task)), err);
    puppet->end_ns = clock_steady_ns() + puppet->troupe->task_ns;
    return json_member(task->head, "announce")
               ? say(puppet, message_head("began", message_attempt(task)), err)
               : WQ_OK;
}

static enum status drop_task(struct puppet *puppet, size_t index, int64_t *count, struct error *err)
{
    struct message *task = &puppet->line[index];
    *count += json_integer_at(task->head, "member") == 0;
    message_release(task);
    memmove(task, task + 1, (--puppet->tasks - index) * sizeof *task);
    if (index > 0)
        return WQ_OK;
    puppet->end_ns = 0;
    return puppet->tasks > 0 ? begin_first(puppet, err) : WQ_OK;
}

static enum status cancel(struct puppet *puppet, const char *attempt, struct error *err)
{
    size_t index = 0;
    while (index < puppet->tasks && strcmp(message_attempt(&puppet->line[index]), attempt) != 0)
        index++;
    if (index == puppet->tasks)
        return WQ_OK;
    struct error cancelled;
    error_set(&cancelled, WQ_CANCELLED, "the task was called off");
    TRY(say(puppet, message_failure(attempt, &cancelled), err));
    return drop_task(puppet, index, &puppet->troupe->cancelled, err);
}

void puppet_end_gap(struct puppet *puppet, uint64_t now_ns)
{
    struct troupe *troupe = puppet->troupe;
    uint64_t gap_ns = now_ns - puppet->beat_heard_ns;
    troupe->beats_missed += (int64_t)max_u64(gap_ns / HEARTBEAT_NS, 1) - 1;
    troupe->longest_gap_ns = max_u64(troupe->longest_gap_ns, gap_ns);
    puppet->beat_heard_ns = now_ns;
}

static enum status answer(struct puppet *puppet, const struct message *message, struct error *err)
{
    const char *attempt = message_attempt(message);
    if (message_is(message, "refused"))
        return FAIL(err, WQ_CONFLICT, "%s", json_text_at(message->head, "reason"));
    if (message_is(message, "welcome")) {
        puppet->beat_heard_ns = clock_steady_ns();
        return say(puppet, json_pack("{s:s, s:b}", "type", "status", "ready", true), err);
    }
    if (message_is(message, "task")) {
        *APPEND(puppet->line, puppet->tasks) = message_copy(message);
        return puppet->tasks == 1 ? begin_first(puppet, err) : WQ_OK;
    }
    if (message_is(message, "cancel"))
        return cancel(puppet, attempt, err);
    if (message_is(message, "found"))
        return say(puppet, message_head("token", attempt), err);
    if (message_is(message, "go") && puppet->tasks > 0)
        puppet->end_ns = clock_steady_ns() + puppet->troupe->task_ns;
    if (message_is(message, "beat")) {
        puppet->troupe->beats++;
        puppet_end_gap(puppet, clock_steady_ns());
    }
    return WQ_OK;
}

enum status puppet_hear(struct puppet *puppet, struct error *err)
{
    struct message message;
    if (message_receive(puppet->fd, &message, err) != WQ_OK)
        return FAIL(err, WQ_WORKER_LOST, "the daemon closed a worker's link");
    enum status status = answer(puppet, &message, err);
    message_release(&message);
    return status == WQ_OK ? puppet_tick(puppet, clock_steady_ns(), err) : status;
}

enum status puppet_tick(struct puppet *puppet, uint64_t now_ns, struct error *err)
{
    if (puppet->end_ns && puppet->end_ns <= now_ns) {
        TRY(outcome_send(puppet->fd, puppet->line, err));
        TRY(drop_task(puppet, 0, &puppet->troupe->finished, err));
    }
    if (now_ns < puppet->beat_due_ns)
        return WQ_OK;
    if (now_ns > puppet->beat_heard_ns + HEARTBEATS_MISSED_LIMIT * HEARTBEAT_NS)
        return FAIL(err, WQ_WORKER_LOST, "the daemon's heartbeat stopped");
    puppet->beat_due_ns += HEARTBEAT_NS;
    return say(puppet, message_head("beat", NULL), err);
}

void puppet_release(struct puppet *puppet)
{
    for (size_t i = 0; i < puppet->tasks; i++)
        message_release(&puppet->line[i]);
    free(puppet->line);
    close(puppet->fd);
}
