#include "worker/compile/compiler.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/json.h"
#include "proto/process.h"
#include "worker/comm/rank_link.h"
#include "worker/compile/build.h"
#include "worker/compile/confine.h"

enum status compiler_check_allowed(const struct worker_options *options, struct error *err)
{
    if (confine_is_possible() || options->allow_unconfined)
        return WQ_OK;
    return FAIL(
        err, WQ_UNAVAILABLE,
        "this system has no Landlock, so an #include could read any file that the worker can; "
        "start the worker with --allow-unconfined to accept that");
}

static json_t *failure_reply(const struct error *failure)
{
    return json_pack("{s:o}", "error", error_to_json(failure));
}

static void end_group(int signal_number)
{
    (void)signal_number;
    kill(0, SIGKILL);
}

/* The forked process. Its one descriptor of worth is `answer`. */
static _Noreturn void work(const struct worker_options *options, json_t *request,
                           const char *folder, int answer)
{
    setpgid(0, 0);
    signal(SIGHUP, end_group);
    prctl(PR_SET_PDEATHSIG, SIGHUP);
    dup3(answer, RANK_LINK_FD, O_CLOEXEC);
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = 0; fd < RANK_LINK_FD; fd++)
        dup2(null, fd);
    closefrom(RANK_LINK_FD + 1);

    struct error err;
    struct translation result = {0};
    json_t *reply = confine_self(options, folder, &err) == WQ_OK
                        ? build_program(options->toolkit, folder, request, &result)
                        : failure_reply(&err);
    _exit(message_send(RANK_LINK_FD, reply, result.cubin, result.cubin_bytes, &err) == WQ_OK
              ? EXIT_SUCCESS
              : EXIT_FAILURE);
}

static enum status await_answer(const struct worker_options *options, int answer,
                                struct message *reply, struct error *err)
{
    struct pollfd ends[] = {{.fd = answer, .events = POLLIN},
                            {.fd = RANK_LINK_FD, .events = POLLIN}};
    if (poll(ends, COUNT_OF(ends), 1000 * options->compile_seconds) == 0)
        return FAIL(err, WQ_COMPILE_ERROR,
                    "the compiler was still at work after %d s, the worker's --compile-seconds",
                    options->compile_seconds);
    if (!ends[0].revents)
        return FAIL(err, WQ_CANCELLED, "the compilation was called off");
    setsockopt(answer, SOL_SOCKET, SO_RCVTIMEO,
               &(struct timeval){.tv_sec = options->compile_seconds}, sizeof(struct timeval));
    return message_receive(answer, reply, err);
}

/* With all that it started. Their orphans are ours to reap, so none is left to write a file. */
static int end_process(pid_t pid)
{
    int wait_status = 0;
    kill(-pid, SIGKILL);
    waitpid(pid, &wait_status, 0);
    while (waitpid(-pid, NULL, 0) > 0) {
    }
    return wait_status;
}

static enum status explain_silence(const struct worker_options *options, int wait_status,
                                   struct error *err)
{
    char *how = process_describe_end(wait_status);
    error_set(err, WQ_COMPILE_ERROR,
              "the compiler ended with %s, as it does when it runs out of memory; the worker's "
              "--compile-memory is %" PRIu64 " bytes",
              how, options->compile_memory_bytes);
    free(how);
    return WQ_COMPILE_ERROR;
}

static enum status compile_in(const struct worker_options *options, json_t *request,
                              const char *folder, struct message *reply, struct error *err)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        return FAIL_ERRNO(err, "make a socket for the compiler");
    pid_t pid = fork();
    if (pid == 0)
        work(options, request, folder, sockets[1]);
    enum status status = pid < 0 ? FAIL_ERRNO(err, "start the compiler") : WQ_OK;
    close(sockets[1]);
    if (status == WQ_OK) {
        setpgid(pid, pid);
        status = await_answer(options, sockets[0], reply, err);
        int wait_status = end_process(pid);
        if (status == WQ_WORKER_LOST)
            status = explain_silence(options, wait_status, err);
    }
    close(sockets[0]);
    return status;
}

static enum status serve(const struct worker_options *options, const struct message *order,
                         struct error *err)
{
    struct message reply = {0};
    struct error failure;
    char *folder = NULL;
    if (workspace_make(&folder, &failure) != WQ_OK ||
        compile_in(options, json_member(order->head, "request"), folder, &reply, &failure) != WQ_OK)
        reply.head = failure_reply(&failure);
    workspace_remove(folder);
    enum status status =
        rank_link_send(json_pack("{s:s, s:O, s:O}", "type", "compiled", "serial",
                                 json_object_get(order->head, "serial"), "program", reply.head),
                       reply.blob, reply.blob_bytes, err);
    message_release(&reply);
    return status;
}

int compiler_main(const struct worker_options *options)
{
    prctl(PR_SET_NAME, "warpq-compiler");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    nvrtc_warm_up();
    struct error err;
    enum status status = rank_link_send(message_head("started", NULL), NULL, 0, &err);
    while (status == WQ_OK) {
        struct message order;
        status = rank_link_receive(&order, &err);
        if (message_is(&order, "compile"))
            status = serve(options, &order, &err);
        message_release(&order);
    }
    return EXIT_SUCCESS;
}
