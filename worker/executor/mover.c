#include "worker/executor/mover.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "proto/base.h"
#include "proto/process.h"

#define PIECE_BYTES MIB(2)

enum {
    LANES_PER_READER = 2, /* One is being filled while the other is being copied. */
    WRITERS = 3, /* Writes to one file take turns in the kernel; the others hide the copies. */
    SYNCERS = 4  /* Syncs that wait together share a commit of the file system's journal. */
};

struct order {
    struct order *next;
    struct sender *sender;
    struct parcel parcel;
    uint64_t claimed;
};

struct piece {
    struct sender *sender;
    struct parcel parcel;
    struct range bytes; /* Of the parcel. */
    int lane;
};

static void count_off(struct mover *mover, struct sender *sender, byte_count *count, uint64_t bytes)
{
    bool emptied = count && atomic_fetch_sub(count, bytes) == bytes;
    /* After this the sender may be gone. */
    emptied |= atomic_fetch_sub(&sender->under_way, bytes) == bytes;
    for (size_t i = 0; i < COUNT_OF(mover->bells) && emptied; i++)
        bell_ring(mover->bells[i]);
}

static void finish(struct mover *mover, const struct piece *piece, enum status status,
                   const struct error *err)
{
    if (status != WQ_OK)
        fate_stop(piece->sender->fate, err);
    count_off(mover, piece->sender, piece->parcel.count, piece->bytes.count);
}

static struct piece next_piece(const struct mover *mover, struct order *order, int lane)
{
    struct range bytes = {order->claimed,
                          min_u64(mover->piece_bytes, order->parcel.bytes - order->claimed)};
    order->claimed += bytes.count;
    return (struct piece){order->sender, order->parcel, bytes, lane};
}

/* Without `wait`, false if there is none. */
static bool claim(struct team *team, bool wait, int lane, struct piece *piece)
{
    pthread_mutex_lock(&team->lock);
    while (wait && !team->first)
        pthread_cond_wait(&team->has_work, &team->lock);
    struct order *order = team->first;
    bool found = order != NULL;
    if (found) {
        *piece = next_piece(team->mover, order, lane);
        if (order->claimed == order->parcel.bytes) {
            team->first = order->next;
            free(order);
        }
    }
    pthread_mutex_unlock(&team->lock);
    return found;
}

static char *staging_of(const struct mover *mover, const struct piece *piece)
{
    return mover->staging + (uint64_t)piece->lane * mover->piece_bytes;
}

static enum status access_array(struct mover *mover, const struct piece *piece, enum stage stage,
                                struct error *err)
{
    const struct parcel *parcel = &piece->parcel;
    TRY(fate_check(piece->sender->fate, err));
    uint64_t start_ns = meter_begin_move(piece->sender->meter, stage);
    enum status status =
        array_io_move(parcel->io, (struct runs){parcel->offset, parcel->width, parcel->pitch},
                      piece->bytes, staging_of(mover, piece), stage == STAGE_WRITE, err);
    meter_end_move(piece->sender->meter, stage, start_ns, piece->bytes.count);
    return status;
}

static enum status start_copy(struct mover *mover, const struct piece *piece,
                              enum copy_direction direction, struct error *err)
{
    struct device *device = mover->device;
    TRY(fate_check(piece->sender->fate, err));
    TRY(vigil_await_mark(&mover->silence, device, piece->parcel.after, piece->sender->fate, err));
    bool in = direction == COPY_IN;
    enum stage stage = in ? STAGE_COPY_IN : STAGE_COPY_OUT;
    char *host = staging_of(mover, piece);
    char *memory = piece->parcel.memory + piece->bytes.first;
    uint64_t start_ns = meter_begin_move(piece->sender->meter, stage);
    enum status status = device->ops->lane_copy(device, piece->lane, direction, in ? memory : host,
                                                in ? host : memory, piece->bytes.count, err);
    meter_end_move(piece->sender->meter, stage, start_ns, piece->bytes.count);
    return status;
}

/* False if the piece is finished already, having failed. */
static bool start_load(struct mover *mover, const struct piece *piece)
{
    struct error err;
    enum status status = access_array(mover, piece, STAGE_READ, &err);
    if (status == WQ_OK)
        status = start_copy(mover, piece, COPY_IN, &err);
    if (status != WQ_OK)
        finish(mover, piece, status, &err);
    return status == WQ_OK;
}

static void land(struct mover *mover, const struct piece *piece)
{
    struct error err;
    finish(mover, piece, mover->device->ops->lane_wait(mover->device, piece->lane, &err), &err);
}

static enum status save(struct mover *mover, const struct piece *piece, struct error *err)
{
    TRY(start_copy(mover, piece, COPY_OUT, err));
    TRY(mover->device->ops->lane_wait(mover->device, piece->lane, err));
    return access_array(mover, piece, STAGE_WRITE, err);
}

static enum status commit(const struct piece *piece, struct error *err)
{
    TRY(fate_check(piece->sender->fate, err));
    uint64_t start_ns = meter_begin_move(piece->sender->meter, STAGE_WRITE);
    enum status status = piece->parcel.io->ops->commit(piece->parcel.io, err);
    meter_end_move(piece->sender->meter, STAGE_WRITE, start_ns, 0);
    return status;
}

static void move_piece(struct mover *mover, const struct piece *piece)
{
    struct error err;
    if (piece->parcel.errand == ERRAND_SAVE)
        finish(mover, piece, save(mover, piece, &err), &err);
    else if (piece->parcel.errand == ERRAND_COMMIT)
        finish(mover, piece, commit(piece, &err), &err);
    else if (start_load(mover, piece))
        land(mover, piece);
}

static void *serve_as_reader(void *argument)
{
    struct team *team = argument;
    struct mover *mover = team->mover;
    int first_lane = atomic_fetch_add(&mover->lanes_taken, LANES_PER_READER);
    struct piece piece = {0};
    struct piece earlier = {0};
    bool in_flight = false;
    for (int turn = 0;; turn = !turn) {
        bool claimed = claim(team, !in_flight, first_lane + turn, &piece);
        /* The kernel that this piece must wait for may be a long one. */
        if (in_flight && claimed &&
            !mover->device->ops->queue_reached(mover->device, piece.parcel.after)) {
            land(mover, &earlier);
            in_flight = false;
        }
        bool started = claimed && start_load(mover, &piece);
        if (in_flight)
            land(mover, &earlier);
        in_flight = started;
        earlier = piece;
    }
    return NULL;
}

static void *serve_in_turns(void *argument)
{
    struct team *team = argument;
    struct mover *mover = team->mover;
    int lane = atomic_fetch_add(&mover->lanes_taken, team == &mover->teams[ERRAND_SAVE]);
    for (struct piece piece; claim(team, true, lane, &piece);)
        move_piece(mover, &piece);
    return NULL;
}

static void enqueue(struct team *team, const struct order *wanted)
{
    struct order *order = alloc_copy(wanted, sizeof *wanted);
    pthread_mutex_lock(&team->lock);
    *(team->first ? &team->last->next : &team->first) = order;
    team->last = order;
    pthread_mutex_unlock(&team->lock);
    if (wanted->parcel.bytes > team->mover->piece_bytes)
        pthread_cond_broadcast(&team->has_work);
    else
        pthread_cond_signal(&team->has_work);
}

void mover_send(struct mover *mover, struct sender *sender, const struct parcel *parcel)
{
    struct order order = {.sender = sender, .parcel = *parcel};
    /* A commit has no bytes, and is counted as one. */
    order.parcel.bytes += parcel->errand == ERRAND_COMMIT;
    sender->under_way += order.parcel.bytes;
    if (parcel->count)
        *parcel->count += order.parcel.bytes;
    if (!mover->take_turns && order.parcel.bytes > 0)
        enqueue(&mover->teams[parcel->errand], &order);
    while (mover->take_turns && order.claimed < order.parcel.bytes) {
        struct piece piece = next_piece(mover, &order, 0);
        move_piece(mover, &piece);
    }
}

void mover_drop(struct mover *mover, struct sender *sender)
{
    for (struct team *team = mover->teams; team < mover->teams + ERRAND_COUNT; team++) {
        pthread_mutex_lock(&team->lock);
        for (struct order **link = &team->first; *link;) {
            struct order *order = *link;
            if (order->sender != sender) {
                team->last = order;
                link = &order->next;
                continue;
            }
            *link = order->next;
            count_off(mover, sender, order->parcel.count, order->parcel.bytes - order->claimed);
            free(order);
        }
        pthread_mutex_unlock(&team->lock);
    }
}

int mover_lanes(int readers)
{
    return readers * LANES_PER_READER + WRITERS;
}

enum status mover_open(struct mover *mover, struct error *err)
{
    struct device *device = mover->device;
    mover->piece_bytes = min_u64(PIECE_BYTES, mover->piece_bytes);
    mover->silence = BELL_INITIALIZER;
    void *staging = NULL;
    TRY(device->ops->alloc_staging(
        device, (uint64_t)mover_lanes(mover->readers) * mover->piece_bytes, &staging, err));
    mover->staging = staging;

    const int sizes[ERRAND_COUNT] = {mover->readers, WRITERS, SYNCERS};
    for (int errand = 0; errand < ERRAND_COUNT; errand++) {
        struct team *team = &mover->teams[errand];
        *team = (struct team){.mover = mover,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .has_work = PTHREAD_COND_INITIALIZER};
        for (int i = 0; i < sizes[errand]; i++)
            TRY(process_start_thread(errand == ERRAND_LOAD ? serve_as_reader : serve_in_turns, team,
                                     err));
    }
    return WQ_OK;
}
