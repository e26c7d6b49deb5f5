/* An op's descriptor: all that can be known of it without running it. The daemon validates jobs
 * from it; the executor shards, chunks and counts bytes from it. */
#ifndef WARPQ_PROTO_OP_H
#define WARPQ_PROTO_OP_H

#include "proto/params.h"
#include "proto/shape.h"

struct graph_facts;

#define OP_MAX_INPUTS 32
#define OP_MAX_OUTPUTS 16

/* What a kernel may be given a run of. We call one such thing a unit. */
enum op_split {
    SPLIT_ELEMENTS, /* Element i of the output needs element i of each input. */
    SPLIT_ROWS,     /* Row i of the output needs row i of each input that is not `whole`. */
    SPLIT_NONE,     /* One unit. Every member gets all the inputs and makes all the output. */
};

struct op_input_layout {
    const char *name;
    bool whole;       /* Every unit needs all of this input. */
    bool at_once;     /* A member needs all its own rows before it can begin. */
    bool exposed;     /* The kernel may write to it. */
    bool reread;      /* The step reads it again after the kernel. */
    enum dtype dtype; /* If the op changes this, the input passes through `cast` first. */

    /* Not zero where each unit reads only its own part of a whole input. */
    double bytes_per_unit;

    int graph_part; /* An `enum graph_part`, if the op takes a graph. */
};

/* `lay_out` finds `members` and the inputs' names and types filled in, and one output, "out". */
struct op_layout {
    int members; /* The job's GPUs. */
    struct op_input_layout inputs[OP_MAX_INPUTS];
    struct shape outputs[OP_MAX_OUTPUTS];
    const char *output_names[OP_MAX_OUTPUTS + 1];
    size_t input_count, output_count;
    enum op_split split;
    double flops_per_unit; /* NaN where counting them would mean nothing. */

    /* Not zero for a reduction: each member folds its units into a partial result of this size,
     * which starts as zeros, and the op's `finish` makes the output from all of them. */
    size_t partial_bytes;
    size_t scratch_bytes; /* Device memory for the kernels' own use. */
    bool carries;         /* The scratch memory keeps its contents from one call to the next. */

    /* A user's kernel makes all of such an output for each run of rows, and they are added up. */
    bool summed[OP_MAX_OUTPUTS];

    /* A member needs the sum of the first input's elements in the shares before its own, and gets
     * that as one more input. The planner adds the reduction, which `stops_at_member`. */
    bool wants_prefix, stops_at_member;

    /* The kernels' output passes through `cast` to this type. */
    bool casts_output;
    enum dtype final_dtype;

    /* Row i of the output needs only the first input's rows from i - reach to i + reach, so it can
     * be made in bands, and a member needs only a halo from the others. */
    bool filter;
    uint64_t reach;

    /* The output is the matrix product of the two inputs, so it can be made in tiles. */
    bool product;

    /* The op calls its own kernels and collectives until it has its answer, on arrays that lie on
     * the card. See kernels/solver.h. A graph op's members each have an even share of every input
     * that is not `whole`, and each ends with all of the output. */
    bool solves;
    bool one_round;         /* It does not iterate, and so has no place at which to stop. */
    bool wants_spare;       /* Memory of the size of a member's share of the output. */
    double most_iterations; /* For a guess at its time. */

    /* A graph op's `lay_out` finds the facts here, and no inputs. It lists the parts that it reads
     * as its inputs. If it sets `source_label`, the planner finds that label's index. */
    const struct graph_facts *graph;
    const struct json_t *source_label;
    uint64_t source;

    bool compile_only; /* No step of the job runs. */
    bool benchmark;    /* The step runs again, to be timed. */
};

struct op {
    const char *name;
    const char *summary;
    const char *example; /* A job that runs as it stands. */
    const char *inputs[OP_MAX_INPUTS + 1];
    const struct param *params;
    size_t params_size;

    /* Its kernel comes with the job, which also names its inputs. It runs in a guest. */
    bool user_code;

    bool takes_graph; /* As its one input. Its output has a value for each vertex. */

    /* Checks that the inputs and parameters go together and fills in the layout. It may complete
     * `params` with what follows from the shapes, and has no other effect. An error's pointer is
     * relative to the step. */
    enum status (*lay_out)(void *params, const struct shape *inputs, struct op_layout *layout,
                           struct error *err);
};

/* For `lay_out`: place an error at one input or parameter. */
static inline enum status error_at_input(enum status status, struct error *err, const char *name)
{
    return error_under(error_under(status, err, name), err, "inputs");
}

static inline enum status error_at_param(enum status status, struct error *err, const char *name)
{
    return error_under(error_under(status, err, name), err, "params");
}

#define FAIL_INPUT(err, name, ...) error_at_input(FAIL(err, WQ_INVALID, __VA_ARGS__), err, name)
#define FAIL_PARAM(err, name, ...) error_at_param(FAIL(err, WQ_INVALID, __VA_ARGS__), err, name)

#endif
