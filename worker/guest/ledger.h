/* What a member's pieces of a user's kernel come to. The members' ledgers lie side by side on the
 * device, so that one gather gives each member all: a head, then a total for each summed output.
 * Sums are added in the order of the rows, and so come out the same every time. */
#ifndef WARPQ_WORKER_GUEST_LEDGER_H
#define WARPQ_WORKER_GUEST_LEDGER_H

#include "proto/base.h"
#include "proto/op.h"
#include "worker/guest/inspect.h"

struct launcher;

struct ledger_head {
    uint64_t pieces, most_rows;
    struct verdict verdicts[OP_MAX_OUTPUTS]; /* Of the split outputs. */
};

static inline uint64_t ledger_offset(const struct op_layout *layout, size_t output)
{
    uint64_t offset = round_up_u64(sizeof(struct ledger_head), sizeof(uint64_t));
    for (size_t o = 0; o < output; o++)
        if (layout->summed[o])
            offset += round_up_u64(shape_bytes(&layout->outputs[o]), sizeof(uint64_t));
    return offset;
}

static inline uint64_t ledger_bytes(const struct op_layout *layout)
{
    return ledger_offset(layout, layout->output_count);
}

struct ledgers {
    struct device *device;
    const struct op_layout *layout;
    char *memory;
    int member, members;
    struct ledger_head head; /* This member's, until it is posted; all members' once totalled. */
};

/* Takes in the piece that the launcher has run, and the verdicts on it. */
enum status ledger_enter(struct ledgers *ledgers, const struct launcher *launcher,
                         const struct verdict *verdicts, struct error *err);

/* Before the gather, and after it. `outputs` says where each summed output goes. */
enum status ledger_post(struct ledgers *ledgers, struct error *err);
enum status ledger_total(struct ledgers *ledgers, char *const *outputs, struct error *err);

#endif
