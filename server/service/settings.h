/* What the operator has chosen. It does not change once the daemon has started. */
#ifndef WARPQ_SERVER_SERVICE_SETTINGS_H
#define WARPQ_SERVER_SERVICE_SETTINGS_H

#include "proto/flags.h"
#include "server/core/user.h"

#define KEEP_FOR_UNSET (-1.0)
#define KEEP_BYTES_UNSET UINT64_MAX

/* server/options.c describes each. */
struct settings {
    const char *state, *listen, *worker_listen;
    const char *tls_cert, *tls_key;
    bool no_auth, new_worker_key;

    struct flag_list allowed_paths;
    bool users_read_paths;

    int64_t max_connections; /* 0 if the flag is absent. */
    int64_t max_waits;
    uint64_t max_upload_bytes;
    double client_timeout_s;
    double max_timeout_s;
    uint64_t max_queue_bytes;
    struct quota quota;

    double keep_for_s;
    uint64_t keep_bytes;
};

#endif
