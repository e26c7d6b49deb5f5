/* Stops serving, in a bounded time. Nobody new is let in, waits are cut short, and what is under
 * way gets a moment to end. A request whose job or upload is stored gets its reply; any other, a
 * 503. */
#ifndef WARPQ_SERVER_HTTP_CLOSING_H
#define WARPQ_SERVER_HTTP_CLOSING_H

#include "server/http/http.h"

struct closing {
    struct http *http;
    uv_timer_t tick;
    uint64_t deadline_ms;
    struct store_call barrier;
    int barriers_passed;
};

/* At the end it stops the loop. Requests that are still `unanswered` then may have work in the
 * pool, which would keep `exit` waiting. */
void closing_begin(struct closing *closing, struct http *http);

#endif
