/* An abandoned MPI collective corrupts the next one, so this uses sends and receives. Each message
 * opens with its attempt's id, and messages between two ranks keep their order: whatever an
 * abandoned round left behind arrives first, and is dropped. */
#include "worker/comm/mpi_exchange.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"

enum { TAG = 0, LETTER_MAX_BYTES = ID_SIZE + EXCHANGE_MAX_BYTES };

/* A receive stays posted across an abandoned round. */
struct inbox {
    enum { INBOX_IDLE, INBOX_POSTED, INBOX_FULL } state;
    MPI_Request request;
    char *letter;
    int size;
};

/* A send cannot be taken back, so its bytes stay until it completes. */
struct outgoing {
    struct outgoing *next;
    char *letters;
    int count;
    MPI_Request requests[GANG_MAX_MEMBERS];
};

struct exchange {
    struct gang gang;
    struct inbox *inboxes;     /* By rank. */
    struct outgoing *outgoing; /* The newest first. */
    struct outgoing *current;  /* This round's, until it has gone. */
};

static enum status from_mpi(int result, struct error *err)
{
    if (result == MPI_SUCCESS)
        return WQ_OK;
    char reason[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(result, reason, &length);
    return FAIL(err, WQ_WORKER_LOST, "MPI cannot reach a member of the gang: %s", reason);
}

struct exchange *exchange_new(int pool_size)
{
    struct exchange *exchange = NEW(struct exchange);
    exchange->inboxes = alloc_zeroed((size_t)pool_size, sizeof *exchange->inboxes);
    return exchange;
}

enum status exchange_start(struct exchange *exchange, const struct gang *gang, const char *bytes,
                           const size_t *sizes, struct error *err)
{
    size_t total = 0;
    for (int m = 0; m < gang->members; m++)
        total += ID_SIZE + sizes[m];
    struct outgoing *out = NEW(struct outgoing);
    char *letter = out->letters = alloc_zeroed(1, total);
    out->next = exchange->outgoing;
    exchange->outgoing = exchange->current = out;
    exchange->gang = *gang;
    for (int m = 0; m < gang->members; bytes += sizes[m], letter += ID_SIZE + sizes[m], m++) {
        if (m == gang->member)
            continue;
        memcpy(mempcpy(letter, gang->attempt, ID_SIZE), bytes, sizes[m]);
        TRY(from_mpi(MPI_Isend(letter, (int)(ID_SIZE + sizes[m]), MPI_BYTE, gang->ranks[m], TAG,
                               MPI_COMM_WORLD, &out->requests[out->count]),
                     err));
        out->count++;
    }
    return WQ_OK;
}

static enum status poll_sends(struct exchange *exchange, struct error *err)
{
    for (struct outgoing **link = &exchange->outgoing; *link;) {
        struct outgoing *out = *link;
        int sent = 0;
        TRY(from_mpi(MPI_Testall(out->count, out->requests, &sent, MPI_STATUSES_IGNORE), err));
        if (!sent) {
            link = &out->next;
            continue;
        }
        if (out == exchange->current)
            exchange->current = NULL;
        *link = out->next;
        free(out->letters);
        free(out);
    }
    return WQ_OK;
}

static enum status poll_inbox(struct inbox *inbox, int rank, const char *attempt, struct error *err)
{
    if (!inbox->letter)
        inbox->letter = alloc_zeroed(1, LETTER_MAX_BYTES);
    if (inbox->state == INBOX_IDLE) {
        TRY(from_mpi(MPI_Irecv(inbox->letter, LETTER_MAX_BYTES, MPI_BYTE, rank, TAG, MPI_COMM_WORLD,
                               &inbox->request),
                     err));
        inbox->state = INBOX_POSTED;
    }
    if (inbox->state == INBOX_POSTED) {
        int arrived = 0;
        MPI_Status envelope;
        TRY(from_mpi(MPI_Test(&inbox->request, &arrived, &envelope), err));
        if (arrived) {
            MPI_Get_count(&envelope, MPI_BYTE, &inbox->size);
            inbox->state = INBOX_FULL;
        }
    }
    if (inbox->state == INBOX_FULL && strcmp(inbox->letter, attempt) != 0)
        inbox->state = INBOX_IDLE;
    return WQ_OK;
}

static char *empty_inboxes(struct exchange *exchange, size_t *size)
{
    const struct gang *gang = &exchange->gang;
    struct text all;
    text_open(&all);
    for (int m = 0; m < gang->members; m++) {
        struct inbox *inbox = &exchange->inboxes[gang->ranks[m]];
        if (m == gang->member)
            continue;
        fwrite(inbox->letter + ID_SIZE, 1, (size_t)inbox->size - ID_SIZE, all.file);
        inbox->state = INBOX_IDLE;
    }
    char *bytes = text_take(&all);
    *size = all.length;
    return bytes;
}

enum status exchange_poll(struct exchange *exchange, char **bytes, size_t *size, struct error *err)
{
    const struct gang *gang = &exchange->gang;
    *bytes = NULL;
    TRY(poll_sends(exchange, err));
    /* Our sends move only while we poll, so the round is not over until they have gone. */
    bool over = !exchange->current;
    for (int m = 0; m < gang->members; m++) {
        struct inbox *inbox = &exchange->inboxes[gang->ranks[m]];
        if (m == gang->member)
            continue;
        TRY(poll_inbox(inbox, gang->ranks[m], gang->attempt, err));
        over = over && inbox->state == INBOX_FULL;
    }
    if (over)
        *bytes = empty_inboxes(exchange, size);
    return WQ_OK;
}
