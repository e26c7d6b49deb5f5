#include "server/formats/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

#include "proto/base.h"
#include "proto/file.h"
#include "proto/process.h"
#include "server/formats/tuned.h"

enum { MAX_THREADS = 32 };
#define SLICE_ITEMS TUNED(1 << 15, 16) /* Fewer are done before a thread has started. */
#define PIECE_BYTES TUNED(MIB(1), 256)

struct run {
    slice_function *function;
    void *context;
    uint64_t items;
    size_t slices, threads;
    atomic_size_t started, claimed;
    atomic_bool *done; /* For each slice, or NULL if nobody asks. */
};

size_t parallel_slices(uint64_t items)
{
    return min_u64(max_u64(items / SLICE_ITEMS, 1), MAX_SLICES);
}

/* Each thread starts two more, so that none spends long on that. */
struct helpers {
    pthread_t threads[2];
    size_t count;
};

static void *work(void *run);

static void helpers_start(struct helpers *helpers, struct run *run)
{
    while (helpers->count < COUNT_OF(helpers->threads) && ++run->started < run->threads &&
           pthread_create(&helpers->threads[helpers->count], NULL, work, run) == 0)
        helpers->count++;
}

/* Each has then joined its own. */
static void helpers_join(struct helpers *helpers)
{
    while (helpers->count > 0)
        pthread_join(helpers->threads[--helpers->count], NULL);
}

/* False if all have been claimed. */
static bool run_next_slice(struct run *run)
{
    size_t i = run->claimed++;
    if (i >= run->slices)
        return false;
    run->function(run->context, (struct slice){i, run->items * i / run->slices,
                                               run->items * (i + 1) / run->slices});
    if (run->done)
        run->done[i] = true;
    return true;
}

static void *work(void *run)
{
    struct helpers helpers = {0};
    helpers_start(&helpers, run);
    while (run_next_slice(run)) {
    }
    helpers_join(&helpers);
    return NULL;
}

static size_t threads_for(size_t slices, size_t most)
{
    return slices > 1 ? min_u64(min_u64((uint64_t)process_cores(), most), slices) : 1;
}

void parallel_run_in(size_t slices, uint64_t items, slice_function *function, void *context)
{
    work(&(struct run){function, context, items, slices,
                       .threads = threads_for(slices, MAX_THREADS)});
}

void parallel_run(uint64_t items, slice_function *function, void *context)
{
    parallel_run_in(parallel_slices(items), items, function, context);
}

void parallel_run_collecting(size_t slices, size_t threads, slice_function *function,
                             bool (*collect)(void *context, size_t index), void *context)
{
    atomic_bool done[MAX_SLICES] = {0};
    struct run run = {function,    context, slices, slices, threads_for(slices, threads),
                      .done = done};
    struct helpers helpers = {0};
    helpers_start(&helpers, &run);
    for (size_t i = 0; i < slices; i++) {
        while (!done[i])
            if (!run_next_slice(&run))
                helpers_join(&helpers);
        if (!collect(context, i))
            break;
    }
    run.claimed = slices;
    helpers_join(&helpers);
}

uint64_t slices_add_up(uint64_t counts[MAX_SLICES])
{
    uint64_t total = 0;
    for (size_t i = 0; i < MAX_SLICES; i++) {
        total += counts[i];
        counts[i] = total - counts[i];
    }
    return total;
}

struct transfer {
    int fd;
    char *to;         /* For reading, */
    const char *from; /* or for writing. */
    uint64_t size, offset;
    struct error *err;
    atomic_bool failed;
};

static void move_piece(void *context, struct slice slice)
{
    struct transfer *t = context;
    struct error err;
    uint64_t at = slice.first * PIECE_BYTES;
    size_t size = min_u64(PIECE_BYTES, t->size - at);
    if (t->failed)
        return;
    enum status status = t->to ? file_read_at(t->fd, t->to + at, size, t->offset + at, &err)
                               : file_stream_at(t->fd, t->from + at, size, t->offset + at, &err);
    if (status != WQ_OK && !atomic_exchange(&t->failed, true))
        *t->err = err;
}

static enum status move(struct transfer *transfer)
{
    uint64_t pieces = divide_up(transfer->size, PIECE_BYTES);
    parallel_run_in(pieces, pieces, move_piece, transfer);
    return transfer->failed ? error_status(transfer->err) : WQ_OK;
}

enum status parallel_read(int fd, void *bytes, size_t size, uint64_t offset, struct error *err)
{
    return move(&(struct transfer){fd, bytes, NULL, size, offset, err, false});
}

enum status parallel_write(int fd, const void *bytes, size_t size, uint64_t offset,
                           struct error *err)
{
    if (size < PIECE_BYTES) /* Small writes had better reach the disk together. */
        return file_write_at(fd, bytes, size, offset, err);
    return move(&(struct transfer){fd, NULL, bytes, size, offset, err, false});
}
