/* warpqd: takes jobs over HTTP and hands them to the workers that dial in. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/file.h"
#include "proto/flags.h"
#include "proto/json.h"
#include "proto/log.h"
#include "proto/process.h"
#include "proto/state.h"
#include "server/http/http.h"
#include "server/http/transfers.h"
#include "server/link/doorway.h"
#include "server/link/listener.h"
#include "server/service/dispatch.h"
#include "server/service/recover.h"
#include "server/service/worker.h"
#include "server/store/folder.h"

struct options {
    const char *state, *listen, *worker_listen;
    struct flag_list allowed_paths;
    bool no_auth;
};

struct daemon {
    struct service service;
    struct http http;
    struct transfers transfers;
    struct doorway doorway;
    struct listener for_clients, for_workers;
    uv_signal_t signals[2];
};

static enum status open_listeners(struct daemon *daemon, const struct options *options,
                                  struct error *err)
{
    TRY(listener_parse(options->listen, &daemon->for_clients, err));
    daemon->for_workers = daemon->for_clients;
    daemon->for_workers.port += daemon->for_clients.port != 0;
    if (options->worker_listen)
        TRY(listener_parse(options->worker_listen, &daemon->for_workers, err));
    else if (daemon->for_workers.port > UINT16_MAX)
        return FAIL(err, WQ_INVALID,
                    "there is no port after %d for the workers; pass --worker-listen", UINT16_MAX);
    TRY(listener_open(&daemon->for_clients, options->no_auth, err));
    return listener_open(&daemon->for_workers, false, err);
}

static enum status open_state(struct daemon *daemon, struct error *err)
{
    struct service *service = &daemon->service;
    TRY(database_open(service->folder, &service->store.database, err));
    struct database *database = service->store.database;
    TRY(database_secret(database, "first token", daemon->http.token, err));
    TRY(database_secret(database, "worker key", service->link.key, err));
    TRY(recover_jobs(service, database, err));
    TRY(folder_sweep(service->folder, database, err));
    return store_start(&service->store, service->loop, database, err);
}

/* Takes over `content`. */
static enum status publish(const char *folder, const char *name, json_t *content, struct error *err)
{
    char *path = text_format("%s/%s", folder, name);
    char *text = json_take_text(content);
    enum status status = file_replace(path, text, err);
    free(path);
    free(text);
    return status;
}

/* On a wildcard address, clients that can read their file are taken to be local; workers may not
 * be. */
static enum status publish_access(const struct daemon *daemon, struct error *err)
{
    const char *folder = daemon->service.folder;
    char this_host[HOST_NAME_MAX + 1] = "";
    gethostname(this_host, sizeof this_host - 1);
    const struct listener *workers = &daemon->for_workers;
    TRY(publish(folder, STATE_WORKER_FILE,
                json_pack("{s:s, s:i, s:s, s:o}", "host",
                          workers->wildcard ? this_host : workers->host, "port", workers->port,
                          "key", daemon->service.link.key, "folder", json_lossy_string(folder)),
                err));

    const struct listener *clients = &daemon->for_clients;
    const char *host = clients->wildcard ? "localhost" : clients->host;
    json_t *url =
        json_sprintf(strchr(host, ':') ? "http://[%s]:%d" : "http://%s:%d", host, clients->port);
    log_info("serving %s%s, with workers on port %d and state in %s", json_string_value(url),
             daemon->http.no_auth ? " without a token" : "", workers->port, folder);
    return publish(folder, STATE_CLIENT_FILE,
                   json_pack("{s:o, s:s}", "url", url, "token", daemon->http.token), err);
}

static void on_signal(uv_signal_t *handle, int number)
{
    (void)number;
    uv_stop(handle->loop);
}

static void on_caller(struct doorway *doorway, int fd, bool speaks_http)
{
    struct daemon *daemon = CONTAINER_OF(doorway, struct daemon, doorway);
    if (speaks_http)
        transfers_admit(&daemon->transfers, fd);
    else
        link_admit(&daemon->service.link, fd);
}

static enum status daemon_start(struct daemon *daemon, const struct options *options,
                                struct error *err)
{
    static const int signals[] = {SIGINT, SIGTERM};
    struct service *service = &daemon->service;
    service->loop = uv_default_loop();
    lanes_init(service->lanes, service->loop);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        uv_signal_init(service->loop, &daemon->signals[i]);
        uv_signal_start(&daemon->signals[i], on_signal, signals[i]);
    }
    /* A connection may hold a file as well as its socket, and the workers need theirs. */
    daemon->http = (struct http){
        .service = service, .no_auth = options->no_auth, .max_connections = process_prepare() / 3};

    for (size_t i = 0; i < options->allowed_paths.count; i++)
        TRY(allowed_paths_add(&service->allowed_paths, options->allowed_paths.items[i], err));
    char *folder = state_folder(options->state);
    enum status claimed = folder_claim(folder, &service->folder, service->folder_mark, err);
    free(folder);
    TRY(claimed);
    service->allowed_paths.state_folder = service->folder;
    TRY(open_listeners(daemon, options, err));
    dispatch_init(service);
    TRY(open_state(daemon, err));
    workers_attach(service);
    link_start(&service->link, service->loop);
    TRY(transfers_start(&daemon->transfers, service->loop, daemon->http.max_connections, err));
    daemon->doorway.on_caller = on_caller;
    TRY(doorway_start(&daemon->doorway, service->loop, daemon->for_workers.fd, err));
    TRY(http_start(&daemon->http, daemon->for_clients.fd, err));
    return publish_access(daemon, err);
}

int main(int argc, char **argv)
{
    static struct options options = {.listen = "127.0.0.1:7700"};
    const struct flag flags[] = {
        {"state", "DIR", STATE_FLAG_HELP, .text = &options.state},
        {"listen", "HOST:PORT", "for HTTP; port 0 picks free ports [127.0.0.1:7700]",
         .text = &options.listen},
        {"worker-listen", "HOST:PORT", "for workers [the same host, the next port]",
         .text = &options.worker_listen},
        {"allow-path", "DIR", "let jobs read the files under it; repeatable",
         .list = &options.allowed_paths},
        {"no-auth", NULL, "ask HTTP clients for no token; loopback only", .on = &options.no_auth},
        {0},
    };
    int exit_code = 0;
    if (!flags_parse("usage: warpqd [FLAGS]\nTakes jobs over HTTP and hands them to warpq-worker.",
                     flags, argc, argv, &exit_code))
        return exit_code;
    log_set_speaker("warpqd");
    umask(0077);

    static struct daemon daemon;
    struct error err;
    if (daemon_start(&daemon, &options, &err) != WQ_OK) {
        log_error("%s", err.message);
        return EXIT_FAILURE;
    }
    uv_run(daemon.service.loop, UV_RUN_DEFAULT);
    /* All that was promised is on disk, so stopping needs no more care than a crash gets. */
    store_stop(&daemon.service.store);
    log_info("stopped");
    return EXIT_SUCCESS;
}
