/* Collectives between GPUs. These calls can hang when a peer dies; the rank then ends this process,
 * which is the only way out that works on every NCCL transport. */
#include <nccl.h>
#include <string.h>

#include "kernels/device/cuda/device.h"
#include "proto/base.h"
#include "worker/comm/comm.h"

_Static_assert(sizeof(ncclUniqueId) == COMM_TOKEN_BYTES, "the token is NCCL's unique id");

/* Founding one takes half a second, but each holds device memory. The most recent comes first. */
static struct communicator {
    struct gang founders;
    ncclComm_t handle;
} communicators[4];

static enum status from_nccl(ncclResult_t result, const char *what, struct error *err)
{
    if (result == ncclSuccess)
        return WQ_OK;
    bool peer_gone =
        result == ncclRemoteError || result == ncclSystemError || result == ncclInternalError;
    error_set(err, peer_gone ? WQ_WORKER_LOST : WQ_INTERNAL, "NCCL cannot %s: %s. %s", what,
              ncclGetErrorString(result), ncclGetLastError(NULL));
    return error_status(err);
}

static struct communicator *find(const struct gang *gang)
{
    for (size_t i = 0; i < COUNT_OF(communicators); i++) {
        const struct gang *founders = &communicators[i].founders;
        if (founders->members == gang->members &&
            memcmp(founders->ranks, gang->ranks, (size_t)gang->members * sizeof *gang->ranks) == 0)
            return &communicators[i];
    }
    return NULL;
}

static const char *kept(const struct gang *gang)
{
    const struct communicator *found = find(gang);
    return found ? found->founders.attempt : "";
}

static enum status make_token(char token[COMM_TOKEN_BYTES], struct error *err)
{
    ncclUniqueId id;
    TRY(from_nccl(ncclGetUniqueId(&id), "open a meeting point", err));
    memcpy(token, &id, sizeof id);
    return WQ_OK;
}

static enum status found(struct communicator *slot, const struct gang *gang, const char *token,
                         struct error *err)
{
    if (slot->handle) /* Unlike destroying it, this needs nothing from peers that may be gone. */
        ncclCommAbort(slot->handle);
    *slot = (struct communicator){.founders = *gang};
    ncclUniqueId id;
    memcpy(&id, token, sizeof id);
    return from_nccl(ncclCommInitRank(&slot->handle, gang->members, id, gang->member),
                     "connect the gang", err);
}

static enum status join(const struct gang *gang, const char *token, struct error *err)
{
    struct communicator *slot = find(gang);
    if (!slot && !token)
        return FAIL(err, WQ_INTERNAL, "the gang's communicator is gone");
    if (!slot)
        slot = &communicators[COUNT_OF(communicators) - 1];
    if (token)
        TRY(found(slot, gang, token, err));
    struct communicator current = *slot;
    memmove(communicators + 1, communicators, (size_t)(slot - communicators) * sizeof *slot);
    communicators[0] = current;
    return WQ_OK;
}

static bool parts_are_even(const struct range *parts, int members)
{
    for (int m = 0; m < members; m++)
        if (parts[m].count != parts[0].count || parts[m].first != (uint64_t)m * parts[0].count)
            return false;
    return true;
}

static enum status gather(struct device *device, const struct gang *gang, char *memory,
                          const struct range *parts, struct error *err)
{
    ncclComm_t handle = communicators[0].handle;
    cudaStream_t stream = cuda_stream(device);
    if (parts_are_even(parts, gang->members))
        return from_nccl(ncclAllGather(memory + parts[gang->member].first, memory, parts[0].count,
                                       ncclUint8, handle, stream),
                         "gather", err);
    TRY(from_nccl(ncclGroupStart(), "gather", err));
    for (int m = 0; m < gang->members; m++) {
        char *part = memory + parts[m].first;
        if (parts[m].count > 0)
            TRY(from_nccl(ncclBroadcast(part, part, parts[m].count, ncclUint8, m, handle, stream),
                          "broadcast", err));
    }
    return from_nccl(ncclGroupEnd(), "gather", err);
}

static enum status exchange(struct device *device, const struct gang *gang,
                            const struct letter *out, const struct letter *in, uint64_t most_bytes,
                            struct error *err)
{
    (void)most_bytes;
    ncclComm_t handle = communicators[0].handle;
    cudaStream_t stream = NULL;
    TRY(cuda_fork(device, &stream, err));
    TRY(from_nccl(ncclGroupStart(), "exchange", err));
    for (int m = 0; m < gang->members; m++) {
        if (out[m].bytes > 0)
            TRY(from_nccl(ncclSend(out[m].memory, out[m].bytes, ncclUint8, m, handle, stream),
                          "send", err));
        if (in[m].bytes > 0)
            TRY(from_nccl(ncclRecv(in[m].memory, in[m].bytes, ncclUint8, m, handle, stream),
                          "receive", err));
    }
    return from_nccl(ncclGroupEnd(), "exchange", err);
}

const struct comm nccl_comm = {.transport = "nccl",
                               .kept = kept,
                               .make_token = make_token,
                               .join = join,
                               .gather = gather,
                               .exchange = exchange};
