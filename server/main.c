/* warpqd: takes jobs over HTTP and hands them to the workers that dial in. */
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/file.h"
#include "proto/json.h"
#include "proto/log.h"
#include "proto/process.h"
#include "proto/state.h"
#include "server/http/closing.h"
#include "server/http/transfers.h"
#include "server/link/doorway.h"
#include "server/link/listener.h"
#include "server/options.h"
#include "server/service/backup.h"
#include "server/service/dispatch.h"
#include "server/service/run_watch.h"
#include "server/service/startup.h"
#include "server/service/worker.h"
#include "server/store/folder.h"

struct daemon {
    struct service service;
    struct http http;
    struct transfers transfers;
    struct doorway doorway;
    struct listener for_clients, for_workers;
    char listen_name[NI_MAXHOST]; /* As it was given. */
    struct closing closing;
    uv_signal_t signals[3];
};

static enum status open_listeners(struct daemon *daemon, struct error *err)
{
    const struct settings *settings = &daemon->service.settings;
    TRY(listener_parse(settings->listen, &daemon->for_clients, err));
    text_copy(daemon->listen_name, sizeof daemon->listen_name, daemon->for_clients.host);
    daemon->for_workers = daemon->for_clients;
    daemon->for_workers.port += daemon->for_clients.port != 0;
    if (settings->worker_listen)
        TRY(listener_parse(settings->worker_listen, &daemon->for_workers, err));
    else if (daemon->for_workers.port > UINT16_MAX)
        return FAIL(err, WQ_INVALID,
                    "there is no port after %d for the workers; pass --worker-listen", UINT16_MAX);
    TRY(listener_open(&daemon->for_clients, settings->no_auth, err));
    return listener_open(&daemon->for_workers, false, err);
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

/* On a wildcard address, clients that can read their file are taken to be local. Under TLS they
 * need a name that the certificate has. */
static const char *host_for_clients(const struct daemon *daemon, char certified[NI_MAXHOST])
{
    const struct listener *clients = &daemon->for_clients;
    const struct tls *tls = &daemon->http.tls;
    const char *usual = clients->wildcard ? "localhost" : clients->host;
    if (!tls->identity || tls_is_valid_for(tls, usual))
        return usual;
    if (tls_is_valid_for(tls, daemon->listen_name))
        return daemon->listen_name;
    if (clients->loopback)
        return tls_is_valid_for(tls, "localhost") ? "localhost" : usual;
    return tls_first_name(tls, certified, NI_MAXHOST) ? certified : usual;
}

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

    char certified[NI_MAXHOST];
    const char *host = host_for_clients(daemon, certified);
    json_t *url =
        json_sprintf(strchr(host, ':') ? "%s://[%s]:%d" : "%s://%s:%d",
                     daemon->http.tls.identity ? "https" : "http", host, daemon->for_clients.port);
    log_info("serving %s%s, with workers on port %d and state in %s", json_string_value(url),
             daemon->service.settings.no_auth ? " without a token" : "", workers->port, folder);
    return publish(folder, STATE_CLIENT_FILE,
                   json_pack("{s:o, s:s}", "url", url, "token", daemon->service.first_token), err);
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct daemon *daemon = handle->data;
    if (number == SIGHUP) {
        tls_reload(&daemon->http.tls, handle->loop);
    } else if (!daemon->http.is_closing) {
        log_info("stopping");
        backup_abandon(&daemon->service);
        acceptor_stop(&daemon->doorway.acceptor);
        closing_begin(&daemon->closing, &daemon->http);
    }
}

static void catch_signals(struct daemon *daemon)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        uv_signal_init(daemon->service.loop, &daemon->signals[i]);
        daemon->signals[i].data = daemon;
        if (signals[i] != SIGHUP || daemon->http.tls.identity)
            uv_signal_start(&daemon->signals[i], on_signal, signals[i]);
    }
}

static void on_caller(struct doorway *doorway, int fd, bool speaks_http)
{
    struct daemon *daemon = CONTAINER_OF(doorway, struct daemon, doorway);
    if (speaks_http)
        transfers_admit(&daemon->transfers, fd);
    else
        link_admit(&daemon->service.link, fd);
}

/* Once a process has threads, each doubling of its table of descriptors stops the caller for some
 * 20 ms. The table never shrinks, so it is grown before the first thread. */
static void grow_descriptor_table(unsigned open_files)
{
    int highest = fcntl(uv_backend_fd(uv_default_loop()), F_DUPFD_CLOEXEC,
                        (int)min_u64(open_files, 1 << 16) - 1);
    if (highest >= 0)
        close(highest);
}

static enum status daemon_start(struct daemon *daemon, struct error *err)
{
    struct service *service = &daemon->service;
    service->loop = uv_default_loop();
    lanes_init(service->lanes, service->loop);
    daemon->http.service = service;
    TRY(tls_open(&daemon->http.tls, service->settings.tls_cert, service->settings.tls_key, err));
    catch_signals(daemon);
    unsigned open_files = process_prepare();
    grow_descriptor_table(open_files);
    /* Clients' sockets get a third of the descriptors, and so do workers' transfers. The rest is
     * for files and workers' links. */
    unsigned third = open_files / 3;

    TRY(startup_claim_folder(service, err));
    TRY(open_listeners(daemon, err));
    dispatch_init(service);
    TRY(startup_open_state(service, err));
    workers_attach(service);
    link_start(&service->link, service->loop);
    TRY(transfers_start(&daemon->transfers, service->loop, third, err));
    daemon->doorway =
        (struct doorway){.on_caller = on_caller, .max_callers = (unsigned)divide_up(third, 4)};
    TRY(doorway_start(&daemon->doorway, service->loop, daemon->for_workers.fd, err));
    TRY(http_start(&daemon->http, daemon->for_clients.fd, third, err));
    TRY(publish_access(daemon, err));
    startup_finish(service);
    return WQ_OK;
}

int main(int argc, char **argv)
{
    static struct daemon daemon;
    int exit_code = 0;
    if (!options_parse(argc, argv, &daemon.service.settings, &exit_code))
        return exit_code;
    log_set_speaker("warpqd");
    umask(0077);

    struct error err;
    if (daemon_start(&daemon, &err) != WQ_OK) {
        log_error("%s", err.message);
        return EXIT_FAILURE;
    }
    uv_run(daemon.service.loop, UV_RUN_DEFAULT);
    run_watch_save_all(&daemon.service);
    store_stop(&daemon.service.store);
    if (folder_sweep_incoming(daemon.service.folder, &err) != WQ_OK)
        log_warning("%s", err.message);
    log_info("stopped");
    /* A conversion cannot be interrupted, and `exit` would wait for it. */
    if (daemon.http.unanswered > 0)
        _exit(EXIT_SUCCESS);
    return EXIT_SUCCESS;
}
