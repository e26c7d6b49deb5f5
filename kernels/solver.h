/* What the executor lends an op that iterates. Such an op has one driver in C for both back ends,
 * which launches the back end's kernels and the gang's collectives until it has the answer. */
#ifndef WARPQ_KERNELS_SOLVER_H
#define WARPQ_KERNELS_SOLVER_H

#include "kernels/kernel.h"
#include "proto/plan.h"

/* A kernel that loops returns after this long, so that its job can be stopped and no display's
 * watchdog fires. The trip to the host costs a thousandth of it. */
#define SOLVER_SLICE_NS 40000000

/* The most that a member can tell the others at once. */
#define SOLVER_NOTE_BYTES 72

/* It finds its arguments in `params`, and nothing else in the call but the device. */
typedef enum status solver_kernel(const struct op_call *call, struct error *err);

/* Device memory that goes to one member, or comes from it. */
struct letter {
    char *memory;
    uint64_t bytes;
};

/* For the job's `info`. */
struct solver_outcome {
    uint64_t iterations;
    bool converged;
    double change; /* In the last iteration; NaN if that was not measured. */
    double edges;  /* Followed by the whole gang; NaN if there is no graph. */
};

/* The op's call has this member's share of each input, or all of one that is whole. */
struct solver {
    const struct solver_ops *ops;
    const struct op_call *call;
    const struct op_layout *layout;
    int member, members;
    void *spare; /* As large as its share of the output, if the layout asks for it. */
    struct solver_outcome outcome;
};

/* Every member makes the same collective calls in the same order. */
struct solver_ops {
    /* `role` is NULL for the main kernel. For a profile, its first launch is repeated afterwards.
     */
    enum status (*launch)(struct solver *, const char *role, solver_kernel *kernel,
                          const void *arguments, size_t size, struct error *);

    /* Counts bytes and flops for the last launch. */
    void (*charge)(struct solver *, struct cost cost);

    /* Gives `notes` each member's `note`, in their order. It is the one place where a job stops:
     * if any member's has been called off, it fails for all. It waits. */
    enum status (*confer)(struct solver *, const void *note, size_t size, void *notes,
                          struct error *);

    /* Member m holds the bytes `parts[m]` of `memory`; afterwards all hold all. */
    enum status (*gather)(struct solver *, char *memory, const struct range *parts, struct error *);

    /* Each list has a letter for every member, and none in the gang is over `most_bytes`. They
     * travel beside the kernels that are launched until `await_letters`. */
    enum status (*post_letters)(struct solver *, const struct letter *out, const struct letter *in,
                                uint64_t most_bytes, struct error *);
    enum status (*await_letters)(struct solver *, struct error *);
};

/* From the device, after all that is queued. */
static inline enum status solver_read(const struct solver *solver, void *to, const void *from,
                                      size_t size, struct error *err)
{
    struct device *device = solver->call->device;
    TRY(device->ops->queue_copy(device, COPY_OUT, to, from, size, err));
    return device->ops->queue_wait(device, err);
}

/* A meeting with nothing to say, at which the job may stop. */
static inline enum status solver_check_in(struct solver *solver, struct error *err)
{
    char nothing = 0;
    return solver->ops->confer(solver, &nothing, 0, &nothing, err);
}

/* Cuts scratch memory into arrays. With no `memory` it only counts their bytes. */
struct carver {
    char *memory;
    size_t bytes;
};

static inline void *carve(struct carver *carver, uint64_t count, size_t size)
{
    size_t at = carver->bytes;
    carver->bytes += (count * size + 255) / 256 * 256;
    return carver->memory ? carver->memory + at : NULL;
}

#endif
