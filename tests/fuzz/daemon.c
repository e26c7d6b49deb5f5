#include "tests/fuzz/daemon.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "server/options.h"
#include "server/service/dispatch.h"
#include "server/service/startup.h"
#include "server/service/users.h"
#include "server/service/worker.h"
#include "tests/fuzz/fuzz.h"

static struct service service;

static struct {
    struct asker asker;
    bool answered;
    char *text;
} request;

struct service *daemon_service(void)
{
    if (service.loop)
        return &service;
    char *arguments[] = {"warpqd", "--state", fuzz_scratch_path(), NULL};
    struct error err;
    REQUIRE(options_parse(COUNT_OF(arguments) - 1, arguments, &service.settings, &(int){0}));
    REQUIRE(signal(SIGPIPE, SIG_IGN) != SIG_ERR);
    service.loop = uv_default_loop();
    lanes_init(service.lanes, service.loop);
    REQUIRE_OK(startup_claim_folder(&service, &err), &err);
    dispatch_init(&service);
    REQUIRE_OK(startup_open_state(&service, &err), &err);
    workers_attach(&service);
    link_start(&service.link, service.loop);
    return &service;
}

/* What it reads in one turn is dispatched in the next. */
void daemon_turn(void)
{
    uv_run(service.loop, UV_RUN_NOWAIT);
    uv_run(service.loop, UV_RUN_NOWAIT);
}

static void on_answer(struct asker *asker, const struct error *failure, char *text)
{
    (void)asker;
    if (failure)
        fuzz_check_refusal(failure->status, failure);
    request.answered = true;
    request.text = text;
}

struct asker *daemon_asker(void)
{
    struct user *admin = users_get(&service, "admin");
    request.asker = (struct asker){.service = &service,
                                   .user = admin,
                                   .role = ROLE_ADMIN,
                                   .owner = admin->name,
                                   .answer = on_answer};
    request.answered = false;
    return &request.asker;
}

char *daemon_answer(void)
{
    while (!request.answered)
        uv_run(service.loop, UV_RUN_ONCE);
    return request.text;
}
