/* How the executors of a gang exchange device memory. Every member makes the same calls in the same
 * order. After a failure the communicators are unfit for use, and the executor must end. */
#ifndef WARPQ_WORKER_COMM_COMM_H
#define WARPQ_WORKER_COMM_COMM_H

#include "kernels/solver.h"
#include "proto/id.h"
#include "proto/shape.h"

#define COMM_TOKEN_BYTES 128

struct gang {
    char attempt[ID_SIZE];
    int member, members;
    int ranks[GANG_MAX_MEMBERS]; /* Each member's rank in the pool. */
    bool stops_in_step;          /* For now, a cancellation does not break a collective off. */
};

struct comm {
    const char *transport;

    /* The name of the communicator that is kept for these ranks, or "". It is the id of the attempt
     * that founded it, so members that give the same name hold ends of the same one. */
    const char *(*kept)(const struct gang *gang);

    /* What the members of a new communicator find each other by. */
    enum status (*make_token)(char token[COMM_TOKEN_BYTES], struct error *err);

    /* Founds a communicator with `token`, or if that is NULL takes up the one that is kept. */
    enum status (*join)(const struct gang *gang, const char *token, struct error *err);

    /* Member m holds the bytes `parts[m]` of `memory`; afterwards all hold all. It is queued on the
     * device like a kernel. */
    enum status (*gather)(struct device *device, const struct gang *gang, char *memory,
                          const struct range *parts, struct error *err);

    /* Each list has a letter for every member, and one's own is empty. None in the gang is over
     * `most_bytes`. It follows what is queued, and runs beside the queue until `queue_rejoin`. */
    enum status (*exchange)(struct device *device, const struct gang *gang,
                            const struct letter *out, const struct letter *in, uint64_t most_bytes,
                            struct error *err);
};

extern const struct comm mpi_comm;

/* In a build without NCCL, `gather` is NULL. */
extern const struct comm nccl_comm;

#endif
