/* What two workers say to a daemon that has a job for them, and all that users then read of it.
 *
 * The first byte picks the job. Each line after that is what one worker sends:
 *   a{HEAD}BLOB   a frame from the first, or with b from the second; "@" as its key, protocol
 *                 or attempt stands for the right one
 *   ABYTES        bytes from the first as they stand, or with B from the second */
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/figures.h"
#include "proto/json.h"
#include "proto/report.h"
#include "proto/utf8.h"
#include "server/service/jobs.h"
#include "server/service/status.h"
#include "server/service/submit.h"
#include "server/service/worker.h"
#include "tests/fuzz/daemon.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/json_mutator.h"

static const char *const jobs[] = {
    "{\"op\":\"fill\",\"params\":{\"shape\":[4],\"dtype\":\"uint8\"}}",
    "{\"op\":\"fill\",\"params\":{\"shape\":[4],\"dtype\":\"uint8\"},\"gpus\":2}",
    "{\"op\":\"fill\",\"params\":{\"shape\":[100000]}}",
};

struct puppet {
    int fd;
    int far_end; /* The daemon gets it with the first words, and then it is -1. */
    char attempt[ID_SIZE];
};

/* The daemon stores figures unread. If they were no JSON, neither is the job. */
static bool sent_bad_figures;

/* The links are pairs of sockets, since TCP would run out of ports. They have no such option. */
int skip_nodelay(uv_tcp_t *handle, int enable) __asm__("__wrap_uv_tcp_nodelay");
int skip_nodelay(uv_tcp_t *handle, int enable)
{
    (void)handle;
    (void)enable;
    return 0;
}

static struct puppet dial(void)
{
    int fds[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds) == 0);
    return (struct puppet){.fd = fds[0], .far_end = fds[1]};
}

static void reach_daemon(struct puppet *puppet)
{
    if (puppet->far_end >= 0)
        link_admit(&daemon_service()->link, puppet->far_end);
    puppet->far_end = -1;
}

static void hang_up(struct puppet *puppet)
{
    reach_daemon(puppet);
    close(puppet->fd);
}

/* The daemon's frames are short, so each is there whole. */
static void listen_for_tasks(struct puppet *puppet)
{
    struct message message;
    struct error err;
    while (message_receive(puppet->fd, &message, &err) == WQ_OK) {
        REQUIRE(*json_text_at(message.head, "type"));
        if (message_is(&message, "task"))
            text_copy(puppet->attempt, sizeof puppet->attempt, message_attempt(&message));
        message_release(&message);
    }
    REQUIRE(err.status == WQ_WORKER_LOST);
}

static void fill_in(json_t *head, const char *key, const char *value)
{
    if (strcmp(json_text_at(head, key), "@") == 0)
        json_object_set_new(head, key, json_string(value));
}

static void note_figures(const char *blob, size_t size)
{
    struct message done = message_copy(&(struct message){.blob = blob, .blob_bytes = size});
    const char *text = figures_of(&done).metrics;
    json_t *metrics = text ? json_loads(text, 0, NULL) : NULL;
    sent_bad_figures |= text && json_object_size(metrics) == 0;
    json_decref(metrics);
    message_release(&done);
}

/* A link that the daemon has closed takes nothing, which is no failure. */
static void say(const struct puppet *puppet, const char *line, size_t size, bool is_raw)
{
    json_error_t read;
    struct error err;
    json_t *head = is_raw ? NULL : json_loadb(line, size, JSON_DISABLE_EOF_CHECK, &read);
    if (!head) {
        sent_bad_figures |= *puppet->attempt != '\0';
        send(puppet->fd, line, size, MSG_NOSIGNAL);
        return;
    }
    fill_in(head, "key", daemon_service()->link.key);
    fill_in(head, "attempt", puppet->attempt);
    if (strcmp(json_text_at(head, "protocol"), "@") == 0)
        json_object_set_new(head, "protocol", json_integer(PROTOCOL_VERSION));
    note_figures(line + read.position, size - (size_t)read.position);
    message_send(puppet->fd, head, line + read.position, size - (size_t)read.position, &err);
}

static void play(struct puppet puppets[2], const char *at, const char *end)
{
    for (const char *stop = at; at < end; at = stop + 1) {
        stop = memchr(at, '\n', (size_t)(end - at));
        stop = stop ? stop : end;
        if (stop > at) {
            struct puppet *speaker = &puppets[~*at & 1];
            say(speaker, at + 1, (size_t)(stop - at) - 1, *at < 'a');
            reach_daemon(speaker);
        }
        daemon_turn();
        listen_for_tasks(&puppets[0]);
        listen_for_tasks(&puppets[1]);
    }
}

/* Takes over `text`, which may be NULL. */
static void check_json(char *text)
{
    if (text)
        json_decref(fuzz_load_json(text));
    free(text);
}

/* Both take over `text`. */
static void check_report(char *text)
{
    REQUIRE(utf8_is_valid(text, strlen(text)));
    for (const unsigned char *at = (unsigned char *)text; *at; at++)
        REQUIRE((*at >= ' ' || *at == '\n' || *at == '\t') && *at != 0x7f &&
                !(*at == 0xc2 && at[1] < 0xa0));
    free(text);
}

static void check_scrape(char *text)
{
    REQUIRE(utf8_is_valid(text, strlen(text)));
    for (char *rest = text, *line = NULL; (line = strsep(&rest, "\n")) && rest;) {
        bool quoted = false;
        REQUIRE(*line == '#' || strncmp(line, "warpq_", strlen("warpq_")) == 0);
        for (; *line; line += *line == '\\' && line[1] ? 2 : 1)
            quoted ^= *line == '"';
        REQUIRE(!quoted);
    }
    free(text);
}

/* Every host's name adds series for good, so each scrape is left only those that are new. */
static void check_service(struct service *service)
{
    check_json(workers_describe(service));
    status_scrape(daemon_asker());
    check_scrape(daemon_answer());
    service->metrics.first = NULL;
}

static void check_and_delete_job(const char *id)
{
    jobs_cancel(daemon_asker(), id);
    char *job = daemon_answer();
    REQUIRE(job);
    json_t *reply = json_loads(job, 0, NULL);
    check_report(report_print(REPORT_JOB, reply));
    json_decref(reply);
    if (!sent_bad_figures)
        json_decref(fuzz_load_json(job));
    free(job);
    jobs_trace(daemon_asker(), id);
    check_json(daemon_answer());
    jobs_delete(daemon_asker(), id);
    char *deleted = daemon_answer();
    REQUIRE(deleted);
    check_json(deleted);
}

static void submit(const char *body, char id[ID_SIZE])
{
    submit_jobs(daemon_asker(), body, strlen(body), (struct submit_terms){0});
    char *text = daemon_answer();
    REQUIRE(text);
    json_t *job = fuzz_load_json(text);
    text_copy(id, ID_SIZE, json_text_at(job, "id"));
    json_decref(job);
    free(text);
}

/* At any value that opens a line or a text of the figures. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    size_t at = size ? (size_t)rand_r(&seed) % size : 0;
    while (at > 1 && !(data[at] == '{' && (data[at - 2] == '\n' || data[at - 1] == '\0')))
        at--;
    return json_mutate(data, size, room, at, seed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct service *service = daemon_service();
    char id[ID_SIZE];
    if (size == 0)
        return 0;
    sent_bad_figures = false;
    submit(jobs[*data % COUNT_OF(jobs)], id);
    struct puppet puppets[] = {dial(), dial()};
    play(puppets, (const char *)data + 1, (const char *)data + size);
    check_service(service);
    hang_up(&puppets[0]);
    hang_up(&puppets[1]);
    while (!LIST_EMPTY(&service->link.peers))
        daemon_turn();
    REQUIRE(service->cluster.count == 0);
    check_and_delete_job(id);
    return 0;
}
