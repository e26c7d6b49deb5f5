/* Calls to the daemon, which outlast its start, a restart and a busy moment. */
#ifndef WARPQ_CLIENT_API_H
#define WARPQ_CLIENT_API_H

#include "client/exchange.h"
#include "proto/json.h"

struct api {
    const char *state; /* NULL, or the folder that the user named. */
    double retry_s;    /* Negative unless the user said how long. */

    /* The last reply, until the next call. */
    json_t *reply;
    char *reply_text;

    struct access access;
    struct exchange *exchange;
    bool has_answered;
};

/* A refusal becomes `err`. A request is sent again only where that cannot do a thing twice. */
enum status api_call(struct api *api, struct call call, struct error *err);

/* A call with no body. It takes over `target`. */
enum status api_ask(struct api *api, const char *method, char *target, struct error *err);

/* Whether the daemon itself turned the call down, and may take others. */
bool api_was_refused(enum status status);

void api_release(struct api *api);

#endif
