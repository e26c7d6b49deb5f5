#include "worker/guest/ledger.h"

#include "worker/guest/combine.h"
#include "worker/guest/expect.h"

static char *ledger_of(const struct ledgers *ledgers, int member)
{
    return ledgers->memory + (uint64_t)member * ledger_bytes(ledgers->layout);
}

static char *total_of(const struct ledgers *ledgers, int member, size_t output)
{
    return ledger_of(ledgers, member) + ledger_offset(ledgers->layout, output);
}

enum status ledger_enter(struct ledgers *ledgers, const struct launcher *launcher,
                         const struct verdict *verdicts, struct error *err)
{
    const struct user_kernel *piece = launcher->user;
    const struct op_layout *layout = ledgers->layout;
    struct ledger_head *head = &ledgers->head;
    head->pieces++;
    head->most_rows = max_u64(head->most_rows, piece->rows.count);
    for (size_t o = 0; o < layout->output_count; o++) {
        const struct shape *shape = &layout->outputs[o];
        if (layout->summed[o]) {
            TRY(combine_add(ledgers->device, total_of(ledgers, ledgers->member, o),
                            launcher->arrays[layout->input_count + o], shape, err));
        } else if (piece->outputs[o].want != NO_ARRAY) {
            struct verdict verdict = verdicts[o];
            verdict.index += piece->rows.first * shape_row_elements(shape);
            expect_merge(&head->verdicts[o], &verdict);
        }
    }
    return WQ_OK;
}

enum status ledger_post(struct ledgers *ledgers, struct error *err)
{
    struct device *device = ledgers->device;
    TRY(device->ops->queue_copy(device, COPY_IN, ledger_of(ledgers, ledgers->member),
                                &ledgers->head, sizeof ledgers->head, err));
    return device->ops->queue_wait(device, err);
}

static enum status add_head(struct ledgers *ledgers, int member, struct error *err)
{
    struct device *device = ledgers->device;
    struct ledger_head head;
    TRY(device->ops->queue_copy(device, COPY_OUT, &head, ledger_of(ledgers, member), sizeof head,
                                err));
    TRY(device->ops->queue_wait(device, err));
    ledgers->head.pieces += head.pieces;
    ledgers->head.most_rows = max_u64(ledgers->head.most_rows, head.most_rows);
    for (size_t o = 0; o < ledgers->layout->output_count; o++)
        expect_merge(&ledgers->head.verdicts[o], &head.verdicts[o]);
    return WQ_OK;
}

enum status ledger_total(struct ledgers *ledgers, char *const *outputs, struct error *err)
{
    struct device *device = ledgers->device;
    const struct op_layout *layout = ledgers->layout;
    ledgers->head = (struct ledger_head){0};
    for (int m = 0; m < ledgers->members; m++)
        TRY(add_head(ledgers, m, err));
    for (size_t o = 0; o < layout->output_count; o++) {
        if (!layout->summed[o])
            continue;
        TRY(device->ops->queue_zero(device, outputs[o], shape_bytes(&layout->outputs[o]), err));
        for (int m = 0; m < ledgers->members; m++)
            TRY(combine_add(device, outputs[o], total_of(ledgers, m, o), &layout->outputs[o], err));
    }
    return WQ_OK;
}
