/* A step of op `cuda`, as the executor drives it. */
#ifndef WARPQ_WORKER_GUEST_USER_STEP_H
#define WARPQ_WORKER_GUEST_USER_STEP_H

#include "worker/executor/task.h"
#include "worker/measure/meter.h"

/* Some rows of a step with `split`, and where each of its arrays has them or lies whole. */
struct piece {
    struct range rows;
    bool is_last; /* Of this member's. */
    char *inputs[OP_MAX_INPUTS], *outputs[OP_MAX_OUTPUTS];
};

struct user_step_ops {
    /* Gets the step's program, and checks the launch against it. It needs no GPU and no memory, and
     * prints the compiler's messages. Sets the step's `user`, even if it fails. */
    enum status (*compile)(struct task *task, size_t step, struct device *device,
                           struct error *err);

    /* Whether nothing from its first launch to the task's end waits for the card, and all that is
     * left then is to read what its checks found. */
    bool (*is_quiet)(const struct user_step *step);

    /* The plain pass, with the inputs on the device. The first two only queue: the starting state,
     * then the launches and their checks. The third waits, unless they are known to have ended, and
     * judges. For a step that is quiet, any thread may call that. */
    enum status (*set_up)(struct user_step *step, struct error *err);
    enum status (*start)(struct user_step *step, struct error *err);
    enum status (*conclude)(struct user_step *step, bool has_ended, struct error *err);

    /* In their place, with `split`. The first waits for the kernel. The members' ledgers are
     * gathered between the other two, and the last makes the summed outputs and judges. */
    enum status (*run_piece)(struct user_step *step, const struct piece *piece, struct error *err);
    enum status (*post)(struct user_step *step, struct error *err);
    enum status (*settle)(struct user_step *step, struct error *err);

    /* Queue the way back to the start, and one launch. */
    enum status (*rewind)(struct user_step *step, struct error *err);
    enum status (*launch)(struct user_step *step, struct error *err);

    /* The first is for the main thread. The step's report can still be made after it. */
    void (*close)(struct user_step *step);
    void (*release)(struct user_step *step);

    /* See digest.h. */
    enum status (*copy_digested)(struct device *device, void *to, const void *from, uint64_t bytes,
                                 uint64_t *digest, struct error *err);
};

/* NULL in a build without NVRTC, whose workers are given no such steps. */
extern const struct user_step_ops *const user_steps;

#endif
