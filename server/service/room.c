#include "server/service/room.h"

#include "proto/base.h"
#include "server/formats/sink.h"
#include "server/formats/source.h"
#include "server/service/render.h"
#include "server/service/users.h"
#include "server/store/data_table.h"
#include "server/store/reserve.h"

/* A smaller body is soon sent, and is refused as it is written, off the loop. */
#define LEAST_BYTES_FOR_A_LOOK MIB(2)

/* About what a plain job's metrics and trace take. */
#define ACCOUNT_BYTES KIB(2)

enum status room_claim(struct room_claim *claim, const struct asker *asker, uint64_t bytes,
                       bool may_repeat, struct error *err)
{
    if (bytes <= claim->bytes)
        return WQ_OK;
    struct user *user = asker->user;
    uint64_t more = bytes - claim->bytes;
    struct amounts held = {.promised = user->arriving_bytes - claim->bytes};
    if (!may_repeat)
        held = (struct amounts){(int64_t)user->stored_bytes, held.promised + user->promised_bytes};
    TRY(amounts_check(held, user->name, bytes, user->quota.stored_bytes, err));
    if (more >= LEAST_BYTES_FOR_A_LOOK)
        TRY(reserve_admit_file(asker->service->folder, more, err));
    user->arriving_bytes += more;
    *claim = (struct room_claim){user, bytes};
    return WQ_OK;
}

void room_release(struct room_claim *claim)
{
    if (claim->user)
        claim->user->arriving_bytes -= claim->bytes;
    *claim = (struct room_claim){0};
}

/* The readers' own limits stand where they are lower. */
void room_limit_import(struct import_options *options, const struct service *service,
                       int64_t quota_bytes)
{
    uint64_t most = service->settings.max_upload_bytes;
    uint64_t quota = (uint64_t)quota_bytes;
    options->max_unpacked_bytes = min_u64(most, SOURCE_MAX_BYTES);
    options->max_is_quota = quota > 0 && quota < min_u64(most, SINK_MAX_BYTES);
    most = options->max_is_quota ? quota : most;
    options->max_bytes = most < SINK_MAX_BYTES ? most : 0;
}

enum status room_explain_import(enum status status, struct error *err)
{
    if (status != WQ_QUOTA)
        return status;
    struct error cause = *err;
    return FAIL_FOR(HOLDINGS_RETRY_AFTER_S, err, WQ_QUOTA, "%.440s; that is the user's whole quota",
                    cause.message);
}

uint64_t room_promised_by(const struct job *job)
{
    uint64_t bytes = ACCOUNT_BYTES;
    for (size_t o = 0; o < job->output_count; o++) {
        struct data_row row = {.shape = job->outputs[o].shape};
        bytes = min_u64(bytes + data_row_bytes(&row) + render_values_bytes(&row.shape), INT64_MAX);
    }
    return bytes;
}

void room_hear(struct service *service, const struct holdings_news *news)
{
    for (size_t i = 0; i < news->count; i++) {
        struct user *user = users_get(service, news->items[i].owner);
        user->stored_bytes = (uint64_t)news->items[i].amounts.stored;
        user->promised_bytes = news->items[i].amounts.promised;
    }
}
