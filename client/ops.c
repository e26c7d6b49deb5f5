/* warpq ops: the ops that this program was built with. It needs no daemon. */
#include "kernels/ops.h"
#include "client/commands.h"
#include "client/op_help.h"
#include "client/verb.h"
#include "proto/planner.h"

static enum status print_ops(struct verb *verb, void *unused, struct error *err)
{
    (void)unused;
    if (verb->words.count == 0) {
        json_t *all = ops_describe();
        verb_print(verb, REPORT_OPS, all);
        json_decref(all);
        if (!verb->as_json)
            puts("\n`warpq ops OP` says what one takes.");
        return WQ_OK;
    }
    const struct op *op = NULL;
    TRY(op_find(verb->words.items[0], op_table, &op, err));
    if (verb->as_json)
        verb_print_json(verb, op_describe(op));
    else
        op_help_print(stdout, op);
    return WQ_OK;
}

int command_ops(int argc, char **argv)
{
    const char *usage = "usage: warpq ops [OP] [FLAGS]\n"
                        "Lists the ops, or one op's inputs and parameters with an example.";
    return verb_main((struct verb_syntax){usage, NULL, 0, 1}, argc, argv, print_ops, NULL);
}
