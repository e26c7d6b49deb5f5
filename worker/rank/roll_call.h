/* Datagrams among a pool's ranks, by which they end together without the daemon or MPI. A rank that
 * is dead, frozen or out of reach never answers, and so holds nobody back. */
#ifndef WARPQ_WORKER_RANK_ROLL_CALL_H
#define WARPQ_WORKER_RANK_ROLL_CALL_H

#include <uv.h>

#include "worker/comm/mpi_pool.h"

enum roll_word {
    ROLL_MAY_WE_GO,
    ROLL_STAY,
    ROLL_GO,
};

struct roll_datagram {
    char secret[SECRET_SIZE];
    int32_t rank, word;
};

struct roll_call {
    /* Set this, then open it. */
    void (*on_word)(struct roll_call *, int rank, enum roll_word);

    const struct pool *pool;
    struct roll_mate *mates; /* By rank. */
    char secret[SECRET_SIZE];
    uv_udp_t socket;
    bool listens;
    struct roll_datagram received;
};

/* Every rank calls it, before `pool_agree`. One that does not `take_part` opens no port. */
enum status roll_call_open(struct roll_call *roll, uv_loop_t *loop, const struct pool *pool,
                           bool take_part, struct error *err);

/* A word may be lost on the way. */
void roll_call_tell(struct roll_call *roll, int rank, enum roll_word word);
void roll_call_tell_all(struct roll_call *roll, enum roll_word word);

/* Lets this host's stopped ranks run again. The launcher would wait for them for ever. */
void roll_call_wake_neighbours(const struct roll_call *roll);

#endif
