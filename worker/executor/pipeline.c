/* Readers claim pieces in order and copy them in. The calling thread computes each chunk once all
 * its pieces have landed, and writers follow behind it. Every hand-over is a wait on the host, so
 * the device's streams need no events between them. */
#include "worker/executor/pipeline.h"

#include <stdlib.h>

#include "proto/base.h"

#define PIECE_BYTES MIB(2)

enum {
    LANES_PER_READER = 2, /* One is being filled while the other is being copied. */
    WRITERS = 2, /* Writes to one file take turns in the kernel; the second hides the copy. */
    CHUNK_ALIGNMENT = 256 /* Units. Keeps vector loads aligned and a product's tiles full. */
};

struct piece {
    const struct flow *flow;
    uint64_t chunk;
    struct range bytes; /* From the flow's first unit. */
};

struct run {
    struct pipeline *pipeline;
    const struct pass *pass;
    uint64_t chunk_units, chunks;

    pthread_mutex_t lock; /* Of all below. */
    pthread_cond_t landed, computed;
    uint64_t load_chunk, load_flow, load_at; /* The next piece to claim. */
    uint64_t *unlanded_bytes;                /* By chunk. */
    uint64_t computed_bytes, save_at;        /* Of the flow that goes out. */
    struct error error;                      /* The first. */
};

static struct range chunk_range(const struct run *run, uint64_t chunk)
{
    uint64_t first = chunk * run->chunk_units;
    return (struct range){first, min_u64(run->chunk_units, run->pass->units - first)};
}

static bool has_failed(const struct run *run)
{
    return run->error.status != WQ_OK;
}

static void fail(struct run *run, const struct error *err)
{
    pthread_mutex_lock(&run->lock);
    if (!has_failed(run))
        run->error = *err;
    pthread_cond_broadcast(&run->landed);
    pthread_cond_broadcast(&run->computed);
    pthread_mutex_unlock(&run->lock);
}

/* False once no piece is left of the chunks before `end_chunk`. */
static bool claim_load(struct run *run, uint64_t end_chunk, struct piece *piece)
{
    pthread_mutex_lock(&run->lock);
    bool found = run->pass->load_count > 0 && run->load_chunk < end_chunk && !has_failed(run);
    if (found) {
        const struct flow *flow = &run->pass->loads[run->load_flow];
        struct range units = chunk_range(run, run->load_chunk);
        uint64_t left = units.count * flow->unit_bytes - run->load_at;
        *piece = (struct piece){flow,
                                run->load_chunk,
                                {units.first * flow->unit_bytes + run->load_at,
                                 min_u64(left, run->pipeline->piece_bytes)}};
        run->load_at += piece->bytes.count;
        if (piece->bytes.count == left) {
            run->load_at = 0;
            run->load_flow = (run->load_flow + 1) % run->pass->load_count;
            run->load_chunk += run->load_flow == 0;
        }
    }
    pthread_mutex_unlock(&run->lock);
    return found;
}

/* False once nothing computed is left; with `wait`, once nothing is left at all. */
static bool claim_save(struct run *run, bool wait, struct piece *piece)
{
    const struct flow *flow = &run->pass->save;
    uint64_t total = flow->io ? run->pass->units * flow->unit_bytes : 0;
    pthread_mutex_lock(&run->lock);
    while (wait && run->save_at < total && run->save_at == run->computed_bytes && !has_failed(run))
        pthread_cond_wait(&run->computed, &run->lock);
    uint64_t ready = has_failed(run) ? 0 : min_u64(run->computed_bytes, total) - run->save_at;
    *piece = (struct piece){.flow = flow,
                            .bytes = {run->save_at, min_u64(ready, run->pipeline->piece_bytes)}};
    run->save_at += piece->bytes.count;
    pthread_mutex_unlock(&run->lock);
    return ready > 0;
}

static char *staging_of(const struct pipeline *pipeline, int lane)
{
    return pipeline->staging + (uint64_t)lane * pipeline->piece_bytes;
}

static enum status start_copy(struct pipeline *pipeline, int lane, enum copy_direction direction,
                              const struct piece *piece, struct error *err)
{
    bool in = direction == COPY_IN;
    enum stage stage = in ? STAGE_COPY_IN : STAGE_COPY_OUT;
    char *host = staging_of(pipeline, lane);
    char *device = piece->flow->memory + piece->bytes.first;
    uint64_t start_ns = meter_begin_move(pipeline->meter, stage);
    enum status status =
        pipeline->device->ops->lane_copy(pipeline->device, lane, direction, in ? device : host,
                                         in ? host : device, piece->bytes.count, err);
    meter_end_move(pipeline->meter, stage, start_ns, piece->bytes.count);
    return status;
}

static enum status access_array(struct pipeline *pipeline, int lane, enum stage stage,
                                const struct piece *piece, struct error *err)
{
    const struct array_io *io = piece->flow->io;
    struct range bytes = {piece->flow->offset + piece->bytes.first, piece->bytes.count};
    uint64_t start_ns = meter_begin_move(pipeline->meter, stage);
    enum status status = stage == STAGE_READ
                             ? io->ops->read(io, bytes, staging_of(pipeline, lane), err)
                             : io->ops->write(io, bytes, staging_of(pipeline, lane), err);
    meter_end_move(pipeline->meter, stage, start_ns, bytes.count);
    return status;
}

static enum status start_load(struct pipeline *pipeline, int lane, const struct piece *piece,
                              struct error *err)
{
    TRY(access_array(pipeline, lane, STAGE_READ, piece, err));
    return start_copy(pipeline, lane, COPY_IN, piece, err);
}

static enum status land(struct run *run, int lane, const struct piece *piece, struct error *err)
{
    struct device *device = run->pipeline->device;
    TRY(device->ops->lane_wait(device, lane, err));
    pthread_mutex_lock(&run->lock);
    run->unlanded_bytes[piece->chunk] -= piece->bytes.count;
    if (run->unlanded_bytes[piece->chunk] == 0)
        pthread_cond_signal(&run->landed);
    pthread_mutex_unlock(&run->lock);
    return WQ_OK;
}

static enum status load_pieces(struct run *run, int first_lane, struct error *err)
{
    struct piece piece;
    struct piece in_flight = {0};
    int turn = 0;
    for (; claim_load(run, run->chunks, &piece); turn = !turn) {
        TRY(start_load(run->pipeline, first_lane + turn, &piece, err));
        if (in_flight.flow)
            TRY(land(run, first_lane + !turn, &in_flight, err));
        in_flight = piece;
    }
    return in_flight.flow ? land(run, first_lane + !turn, &in_flight, err) : WQ_OK;
}

static enum status save_pieces(struct run *run, int lane, bool wait, struct error *err)
{
    struct pipeline *pipeline = run->pipeline;
    struct piece piece;
    while (claim_save(run, wait, &piece)) {
        TRY(start_copy(pipeline, lane, COPY_OUT, &piece, err));
        TRY(pipeline->device->ops->lane_wait(pipeline->device, lane, err));
        TRY(access_array(pipeline, lane, STAGE_WRITE, &piece, err));
    }
    return WQ_OK;
}

static enum status compute_chunk(struct run *run, uint64_t chunk, struct error *err)
{
    const struct pass *pass = run->pass;
    struct device *device = run->pipeline->device;
    struct range units = chunk_range(run, chunk);
    if (pass->compute) {
        TRY(pass->compute(pass->context, units, err));
        TRY(device->ops->queue_wait(device, err));
    }
    pthread_mutex_lock(&run->lock);
    run->computed_bytes = (units.first + units.count) * pass->save.unit_bytes;
    pthread_cond_broadcast(&run->computed);
    pthread_mutex_unlock(&run->lock);
    return WQ_OK;
}

static enum status run_in_turns(struct run *run, struct error *err)
{
    for (uint64_t chunk = 0; chunk < run->chunks; chunk++) {
        struct piece piece;
        while (claim_load(run, chunk + 1, &piece)) {
            TRY(start_load(run->pipeline, 0, &piece, err));
            TRY(land(run, 0, &piece, err));
        }
        TRY(compute_chunk(run, chunk, err));
        TRY(save_pieces(run, 0, false, err));
    }
    return WQ_OK;
}

static void crew_job(void *context, int seat)
{
    struct run *run = context;
    int readers = run->pipeline->readers;
    struct error err;
    enum status status =
        seat < readers ? load_pieces(run, seat * LANES_PER_READER, &err)
                       : save_pieces(run, readers * LANES_PER_READER + seat - readers, true, &err);
    if (status != WQ_OK)
        fail(run, &err);
}

static bool await_chunk(struct run *run, uint64_t chunk)
{
    pthread_mutex_lock(&run->lock);
    while (run->unlanded_bytes[chunk] > 0 && !has_failed(run))
        pthread_cond_wait(&run->landed, &run->lock);
    bool landed = !has_failed(run);
    pthread_mutex_unlock(&run->lock);
    return landed;
}

static enum status run_at_once(struct run *run, struct error *err)
{
    struct pipeline *pipeline = run->pipeline;
    crew_start(&pipeline->crew, crew_job, run);
    for (uint64_t chunk = 0; chunk < run->chunks && await_chunk(run, chunk); chunk++)
        if (compute_chunk(run, chunk, err) != WQ_OK)
            fail(run, err);
    crew_wait(&pipeline->crew);
    if (!has_failed(run))
        return WQ_OK;
    /* A reader that failed may have left a copy in flight, into memory that is about to be reused.
     */
    for (int lane = 0; lane < pipeline_lanes(pipeline->readers); lane++)
        pipeline->device->ops->lane_wait(pipeline->device, lane, err);
    *err = run->error;
    return error_status(err);
}

enum status pipeline_run(struct pipeline *pipeline, const struct pass *pass, struct error *err)
{
    if (pass->units == 0)
        return WQ_OK;
    uint64_t unit_bytes_in = 0;
    for (size_t i = 0; i < pass->load_count; i++)
        unit_bytes_in += pass->loads[i].unit_bytes;

    /* Inputs that are already on the device get one launch: there is no wait to hide. */
    struct run run = {.pipeline = pipeline,
                      .pass = pass,
                      .chunk_units = pass->units,
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .landed = PTHREAD_COND_INITIALIZER,
                      .computed = PTHREAD_COND_INITIALIZER};
    if (unit_bytes_in > 0)
        run.chunk_units =
            max_u64(pipeline->chunk_bytes / unit_bytes_in / CHUNK_ALIGNMENT, 1) * CHUNK_ALIGNMENT;
    run.chunks = divide_up(pass->units, run.chunk_units);
    run.unlanded_bytes = alloc_zeroed(run.chunks, sizeof *run.unlanded_bytes);
    for (uint64_t chunk = 0; chunk < run.chunks; chunk++)
        run.unlanded_bytes[chunk] = chunk_range(&run, chunk).count * unit_bytes_in;

    /* Waking the crew would cost a small pass more than it saves. */
    bool small = pass->units * (unit_bytes_in + pass->save.unit_bytes) <= pipeline->piece_bytes;
    enum status status =
        small || pipeline->take_turns ? run_in_turns(&run, err) : run_at_once(&run, err);
    free(run.unlanded_bytes);
    return status;
}

int pipeline_lanes(int readers)
{
    return readers * LANES_PER_READER + WRITERS;
}

enum status pipeline_open(struct pipeline *pipeline, struct error *err)
{
    struct device *device = pipeline->device;
    pipeline->piece_bytes = min_u64(PIECE_BYTES, pipeline->chunk_bytes);
    void *staging = NULL;
    TRY(device->ops->alloc_staging(
        device, (uint64_t)pipeline_lanes(pipeline->readers) * pipeline->piece_bytes, &staging,
        err));
    pipeline->staging = staging;
    return crew_hire(&pipeline->crew, pipeline->readers + WRITERS, err);
}
