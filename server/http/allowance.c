#include "server/http/allowance.h"

#include <inttypes.h>

/* No more than a connection costs anyway, so it is never refused. */
#define UNCOUNTED_BYTES KIB(64)

#define USER_BYTES MIB(512)
#define STRANGERS_BYTES MIB(64)

/* Once everybody together holds the first, a user may hold only the second. */
#define CROWDED_BYTES MIB(2048)
#define CROWDED_USER_BYTES MIB(16)

/* The last eighth of the connections is for users who hold under a sixteenth of that. */
enum { RESERVE_SHARE = 8, FEW_SHARE = 16 };

static struct holdings *holdings_of(const struct request *request)
{
    return request->asker.user ? &request->asker.user->held : &request->http->held_by_strangers;
}

static void exchange(struct holdings *sum, struct holdings from, struct holdings to)
{
    sum->requests += to.requests - from.requests;
    sum->waits += to.waits - from.waits;
    sum->bytes += to.bytes - from.bytes;
}

static void hold(struct request *request, struct holdings held)
{
    exchange(holdings_of(request), request->held, held);
    exchange(&request->http->held, request->held, held);
    request->held = held;
}

static enum status check_connections(const struct request *request, struct error *err)
{
    unsigned limit = request->http->max_requests;
    unsigned taken = request->http->held.requests;
    unsigned own = holdings_of(request)->requests;
    unsigned reserve = (unsigned)divide_up(limit, RESERVE_SHARE);
    if (taken >= limit)
        return FAIL(err, WQ_BUSY,
                    "all of the daemon's %u connections have a request under way "
                    "(--max-connections)",
                    limit);
    if (taken >= limit - reserve && own >= divide_up(reserve, FEW_SHARE))
        return FAIL(err, WQ_BUSY,
                    "you have %u requests under way, and the last %u of the daemon's %u "
                    "connections are kept for other users (--max-connections)",
                    own, reserve, limit);
    return WQ_OK;
}

enum status allowance_admit(struct request *request, bool waits, struct error *err)
{
    int64_t max_waits = request->asker.service->settings.max_waits;
    if (!request->asker.user)
        return WQ_OK;
    if (waits && holdings_of(request)->waits >= max_waits)
        return FAIL(err, WQ_BUSY,
                    "a user may have %" PRId64 " requests that wait at once (--max-waits), and you "
                    "have; one listing can wait for all the jobs with a label",
                    max_waits);
    TRY(check_connections(request, err));
    hold(request, (struct holdings){.requests = 1, .waits = waits});
    connection_set_claimed(request->client, true);
    return WQ_OK;
}

void allowance_hold_anyway(struct request *request, uint64_t bytes)
{
    struct holdings held = request->held;
    held.bytes = bytes > UNCOUNTED_BYTES ? bytes : 0;
    hold(request, held);
}

enum status allowance_hold(struct request *request, uint64_t bytes, struct error *err)
{
    uint64_t others = holdings_of(request)->bytes - request->held.bytes;
    uint64_t limit = !request->asker.user                        ? STRANGERS_BYTES
                     : request->http->held.bytes < CROWDED_BYTES ? USER_BYTES
                                                                 : CROWDED_USER_BYTES;
    if (bytes > max_u64(UNCOUNTED_BYTES, request->held.bytes) && others > 0 &&
        others + bytes > limit)
        return FAIL(err, WQ_BUSY,
                    "this request needs %" PRIu64 " bytes of the daemon's memory, the bodies and "
                    "unread replies of your others hold %" PRIu64 ", and the limit is %" PRIu64,
                    bytes, others, limit);
    allowance_hold_anyway(request, bytes);
    return WQ_OK;
}

void allowance_release(struct request *request)
{
    hold(request, (struct holdings){0});
    connection_set_claimed(request->client, false);
}
