/* Collectives between CPU executors. An executor is no MPI process, so it has its rank make each
 * round of the exchange. The pool is the only communicator, and is always there. */
#include <stdlib.h>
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

static struct letter round_of(struct letter letter, uint64_t done)
{
    done = min_u64(done, letter.bytes);
    return (struct letter){done < letter.bytes ? letter.memory + done : NULL,
                           min_u64(letter.bytes - done, EXCHANGE_MAX_BYTES)};
}

static enum status send_round(const struct gang *gang, const struct letter *out, uint64_t done,
                              struct error *err)
{
    json_t *sizes = json_array();
    struct text blob;
    text_open(&blob);
    for (int m = 0; m < gang->members; m++) {
        struct letter round = round_of(out[m], done);
        json_array_append_new(sizes, json_integer((json_int_t)round.bytes));
        if (round.bytes > 0)
            fwrite(round.memory, 1, round.bytes, blob.file);
    }
    json_t *head = message_head("exchange", gang->attempt);
    json_object_set_new(head, "sizes", sizes);
    char *bytes = text_take(&blob);
    enum status status = rank_link_send(head, bytes, blob.length, err);
    free(bytes);
    return status;
}

/* The reply holds the other members' bytes, in their order. */
static enum status scatter_reply(const struct gang *gang, const struct message *reply,
                                 const struct letter *in, uint64_t done, struct error *err)
{
    if (json_member(reply->head, "error")) {
        error_from_json(json_member(reply->head, "error"), err);
        return error_status(err);
    }
    size_t at = 0;
    for (int m = 0; m < gang->members; m++) {
        struct letter round = round_of(in[m], done);
        if (round.bytes > reply->blob_bytes - at)
            return FAIL(err, WQ_INTERNAL, "member %d sent too few bytes", m);
        if (round.bytes > 0)
            memcpy(round.memory, reply->blob + at, round.bytes);
        at += round.bytes;
    }
    return WQ_OK;
}

static enum status exchange(struct device *device, const struct gang *gang,
                            const struct letter *out, const struct letter *in, uint64_t most_bytes,
                            struct error *err)
{
    (void)device;
    for (uint64_t done = 0; done < most_bytes; done += EXCHANGE_MAX_BYTES) {
        struct message reply;
        TRY(send_round(gang, out, done, err));
        if (gang->stops_in_step)
            reply = rank_link_await_regardless(gang->attempt);
        else
            TRY(rank_link_await(gang->attempt, &reply, err));
        enum status status = scatter_reply(gang, &reply, in, done, err);
        message_release(&reply);
        TRY(status);
    }
    return WQ_OK;
}

static enum status gather(struct device *device, const struct gang *gang, char *memory,
                          const struct range *parts, struct error *err)
{
    struct letter out[GANG_MAX_MEMBERS] = {0};
    struct letter in[GANG_MAX_MEMBERS] = {0};
    uint64_t most_bytes = 0;
    for (int m = 0; m < gang->members; m++) {
        most_bytes = max_u64(most_bytes, parts[m].count);
        if (m == gang->member)
            continue;
        out[m] = (struct letter){memory + parts[gang->member].first, parts[gang->member].count};
        in[m] = (struct letter){memory + parts[m].first, parts[m].count};
    }
    return exchange(device, gang, out, in, most_bytes, err);
}

const struct comm mpi_comm = {.transport = "mpi",
                              .kept = kept,
                              .make_token = make_token,
                              .join = join,
                              .gather = gather,
                              .exchange = exchange};
