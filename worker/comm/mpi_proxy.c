/* Collectives between CPU executors. An executor is no MPI process, so it has its rank make each
 * round of the exchange. The pool is the only communicator, and is always there. */
#include <string.h>

#include "proto/base.h"
#include "proto/json.h"
#include "worker/comm/comm.h"
#include "worker/comm/mpi_exchange.h"
#include "worker/comm/rank_link.h"

static const char *kept(const struct gang *gang)
{
    (void)gang;
    return "pool";
}

static enum status make_token(char token[COMM_TOKEN_BYTES], struct error *err)
{
    (void)err;
    memset(token, 0, COMM_TOKEN_BYTES);
    return WQ_OK;
}

static enum status join(const struct gang *gang, const char *token, struct error *err)
{
    (void)gang, (void)token, (void)err;
    return WQ_OK;
}

static struct range round_of(struct range part, uint64_t done)
{
    done = min_u64(done, part.count);
    return (struct range){part.first + done, min_u64(part.count - done, EXCHANGE_MAX_BYTES)};
}

/* The reply holds the other members' bytes, in their order. */
static enum status scatter_reply(const struct gang *gang, const struct message *reply, char *memory,
                                 const struct range *parts, uint64_t done, struct error *err)
{
    if (json_member(reply->head, "error")) {
        error_from_json(json_member(reply->head, "error"), err);
        return error_status(err);
    }
    size_t at = 0;
    for (int m = 0; m < gang->members; m++) {
        struct range round = round_of(parts[m], done);
        if (m == gang->member)
            continue;
        if (round.count > reply->blob_bytes - at)
            return FAIL(err, WQ_INTERNAL, "member %d sent too few bytes", m);
        memcpy(memory + round.first, reply->blob + at, round.count);
        at += round.count;
    }
    return WQ_OK;
}

static enum status gather(struct device *device, const struct gang *gang, char *memory,
                          const struct range *parts, struct error *err)
{
    (void)device;
    uint64_t largest = 0;
    for (int m = 0; m < gang->members; m++)
        largest = max_u64(largest, parts[m].count);
    for (uint64_t done = 0; done < largest; done += EXCHANGE_MAX_BYTES) {
        struct range mine = round_of(parts[gang->member], done);
        struct message reply;
        TRY(rank_link_send(message_head("exchange", gang->attempt), memory + mine.first, mine.count,
                           err));
        TRY(rank_link_await(gang->attempt, &reply, err));
        enum status status = scatter_reply(gang, &reply, memory, parts, done, err);
        message_release(&reply);
        TRY(status);
    }
    return WQ_OK;
}

const struct comm mpi_comm = {
    .transport = "mpi", .kept = kept, .make_token = make_token, .join = join, .gather = gather};
