#include "worker/comm/mpi_pool.h"

#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/log.h"

/* Under a launcher that lets ranks die, a call that waits for a dead one never returns. */
enum { START_PATIENCE_S = 300 };

static void give_up_start(union sigval unused)
{
    (void)unused;
    log_error("giving up, since some rank of the pool has not started in %d s", START_PATIENCE_S);
    _exit(EXIT_FAILURE);
}

/* Until `pool_agree` returns, MPI's default stands: an error ends the whole launch. */
void pool_join(struct pool *pool)
{
    struct sigevent expiry = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = give_up_start};
    if (timer_create(CLOCK_MONOTONIC, &expiry, &pool->start_patience) != 0)
        abort(); /* Out of memory. */
    timer_settime(pool->start_patience, 0,
                  &(struct itimerspec){.it_value.tv_sec = START_PATIENCE_S}, NULL);
    pool->launcher = getenv("PMIX_RANK") ? getppid() : 0; /* MPI sets it later in any case. */
    int provided = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &pool->rank);
    MPI_Comm_size(MPI_COMM_WORLD, &pool->size);

    MPI_Comm host = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &pool->local_rank);
    MPI_Comm_size(host, &pool->local_size);
    MPI_Comm_free(&host);

    id_generate(pool->id);
    MPI_Bcast(pool->id, ID_SIZE, MPI_CHAR, 0, MPI_COMM_WORLD);
}

void *pool_gather(const struct pool *pool, const void *mine, size_t size)
{
    void *all = alloc_zeroed((size_t)pool->size, size);
    MPI_Allgather(mine, (int)size, MPI_BYTE, all, (int)size, MPI_BYTE, MPI_COMM_WORLD);
    return all;
}

static enum status check_seats(const struct pool_seat *seats, int count, bool share_gpu,
                               struct error *err)
{
    for (int a = 0; a < count; a++) {
        if (seats[a].backend == BACKEND_AUTO)
            return FAIL(err, WQ_UNAVAILABLE, "rank %d could not start its back end", a);
        for (int b = 0; b < a && seats[a].backend == BACKEND_CUDA && !share_gpu; b++)
            if (strcmp(seats[a].gpu_uuid, seats[b].gpu_uuid) == 0)
                return FAIL(
                    err, WQ_UNAVAILABLE,
                    "ranks %d and %d would both use %s; start one rank a GPU, or pass --share-gpu",
                    b, a, seats[a].gpu_uuid);
    }
    return WQ_OK;
}

enum status pool_agree(struct pool *pool, const struct pool_seat *mine, bool share_gpu,
                       struct error *err)
{
    struct pool_seat *seats = pool_gather(pool, mine, sizeof *mine);
    enum status status = check_seats(seats, pool->size, share_gpu, err);
    bool any_cpu = false;
    for (int rank = 0; rank < pool->size; rank++)
        any_cpu = any_cpu || seats[rank].backend == BACKEND_CPU;
    free(seats);
    pool->in_mpi = status == WQ_OK && any_cpu;
    if (pool->in_mpi)
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    else
        MPI_Finalize();
    timer_delete(pool->start_patience);
    return status;
}

static void give_up_waiting(int number)
{
    (void)number;
    _exit(EXIT_SUCCESS);
}

void pool_exit(const struct pool *pool, unsigned patience_s)
{
    if (pool->in_mpi) {
        signal(SIGALRM, give_up_waiting);
        alarm(patience_s);
        MPI_Finalize();
    }
    _exit(EXIT_SUCCESS);
}
