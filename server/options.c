#include "server/options.h"

#include <string.h>

#include "proto/base.h"
#include "proto/state.h"

static const struct settings defaults = {.listen = "127.0.0.1:7700",
                                         .max_waits = 10000,
                                         .max_upload_bytes = MIB(1 << 20),
                                         .client_timeout_s = 120,
                                         .max_timeout_s = 30 * 86400,
                                         .max_queue_bytes = MIB(4096),
                                         .quota = {.jobs = 1000000},
                                         .keep_for_s = KEEP_FOR_UNSET,
                                         .keep_bytes = KEEP_BYTES_UNSET};

size_t options_describe(struct settings *settings, struct flag rows[MAX_FLAGS])
{
    *settings = defaults;
    const struct flag flags[] = {
        {"state", "DIR", STATE_FLAG_HELP, .text = &settings->state},
        {"listen", "HOST:PORT", "for HTTP; port 0 picks free ports [127.0.0.1:7700]",
         .text = &settings->listen},
        {"worker-listen", "HOST:PORT", "for workers [the same host, the next port]",
         .text = &settings->worker_listen},
        {"tls-cert", "FILE", "serve HTTPS with this PEM certificate and its chain",
         .text = &settings->tls_cert},
        {"tls-key", "FILE", "the certificate's PEM key", .text = &settings->tls_key},
        {"no-auth", NULL, "ask HTTP clients for no token; loopback only", .on = &settings->no_auth},
        {"new-worker-key", NULL, "shut out whoever has a copy of worker.json",
         .on = &settings->new_worker_key},
        {"allow-path", "DIR", "let admins' jobs read the files under it; repeatable",
         .list = &settings->allowed_paths},
        {"users-read-paths", NULL, "let every user's jobs read those files",
         .on = &settings->users_read_paths},
        {"quota-jobs", "N", "a user's jobs that have not ended; 0 is any [1000000]",
         .number = &settings->quota.jobs, .takes_zero = true},
        {"quota-bytes", "SIZE", "what a user may have stored [no limit]",
         .size = (uint64_t *)&settings->quota.stored_bytes, .takes_zero = true},
        {"quota-run-time", "TIME", "a user's GPU time in a day, such as 8h [no limit]",
         .seconds = &settings->quota.run_s, .takes_zero = true},
        {"max-timeout", "TIME", "the longest that a job may run, up to 30d [30d]",
         .seconds = &settings->max_timeout_s},
        {"max-queue-memory", "SIZE", "the daemon's memory for a user's live jobs [4G]",
         .size = &settings->max_queue_bytes},
        {"max-upload", "SIZE", "the largest file [1T]", .size = &settings->max_upload_bytes},
        {"max-connections", "N", "of HTTP clients [20000, or what `ulimit -Hn` allows]",
         .number = &settings->max_connections},
        {"max-waits", "N", "a user's requests that wait at once [10000]",
         .number = &settings->max_waits},
        {"client-timeout", "TIME", "how long a client may idle or stall [120]",
         .seconds = &settings->client_timeout_s},
        {"keep-for", "TIME",
         "delete jobs this long after their end; 0 is never [as last time, at first 30d]",
         .seconds = &settings->keep_for_s, .takes_zero = true},
        {"keep-bytes", "SIZE",
         "delete old jobs to stay below this; 0 is no limit [as last time, at first 0]",
         .size = &settings->keep_bytes, .takes_zero = true},
        {0},
    };
    memcpy(rows, flags, sizeof flags);
    return COUNT_OF(flags) - 1;
}

bool options_parse(int argc, char **argv, struct settings *settings, int *exit_code)
{
    struct flag flags[MAX_FLAGS];
    options_describe(settings, flags);
    return flags_parse(
        "usage: warpqd [FLAGS]\nTakes jobs over HTTP and hands them to warpq-worker.", flags, argc,
        argv, exit_code);
}
