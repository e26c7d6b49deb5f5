/* The parameters of op `cuda`, once all that can be checked without a compiler has been.
 * A step's arrays are numbered: its inputs first, then its outputs. */
#ifndef WARPQ_KERNELS_OPS_CUDA_USER_KERNEL_H
#define WARPQ_KERNELS_OPS_CUDA_USER_KERNEL_H

#include <jansson.h>

#include "proto/number.h"
#include "proto/op.h"

enum {
    USER_MAX_ARRAYS = OP_MAX_INPUTS + OP_MAX_OUTPUTS,
    USER_MAX_ARGS = 64,
    USER_MAX_VALUES = 256,
    USER_MAX_CONSTANTS = 16,
    USER_MAX_OPTIONS = 16,
    NO_ARRAY = -1,
};

/* The name that the compiler's messages give the job's source. */
#define USER_SOURCE_FILE "source.cu"

enum user_value_kind {
    VALUE_NUMBER, /* It takes the parameter's type. */
    VALUE_TYPED,
    VALUE_ARRAY,
    VALUE_TEXTURE,
};

/* An argument, or a field of one that is a struct. */
struct user_value {
    enum user_value_kind kind;
    size_t arg, offset; /* Where it goes: which argument, and how far into it. */
    struct number number;
    enum dtype dtype;
    int array;

    /* A texture reads a copy of its input, which lies in the step's scratch memory. */
    bool linear;
    uint64_t scratch_offset, pitch_bytes;
};

#define TEXTURE_ALIGNMENT 512

struct user_arg {
    bool is_struct; /* Or a vector. */
    size_t first_value;
    size_t bytes; /* 0 for a VALUE_NUMBER. */
};

struct user_output {
    int start;   /* The input that it starts as a copy of. */
    int partner; /* The output that it swaps with. */
    int want;    /* The input that it is checked against. */
    double rtol, atol;
    bool only_report;
    bool summed; /* Over the pieces. */
};

enum on_mismatch { MISMATCH_FAIL, MISMATCH_REPORT };

struct user_kernel {
    /* What the compiler gets. */
    const char *source, *ptx, *kernel, *arch;
    json_t *headers, *defines, *options, *constants;

    /* As the job gave them; the rest is drawn from these. */
    struct {
        json_t *block, *grid, *threads, *args, *outputs, *swap, *expect, *benchmark, *bytes, *flops;
        json_t *split;
        enum on_mismatch on_mismatch;
    } given;

    bool compile_only, cooperative;
    bool has_grid; /* If not, a cooperative launch takes as many blocks as fit. */
    uint64_t block[3], grid[3];
    int64_t shared_bytes, iterations, benchmark_launches;
    double bytes, flops; /* Of one launch. */

    const char *names[USER_MAX_ARRAYS + 1];
    struct shape shapes[USER_MAX_ARRAYS];
    int input_count, array_count;
    struct user_output outputs[OP_MAX_OUTPUTS];
    int constant_inputs[USER_MAX_CONSTANTS]; /* In the order of `constants`. */

    /* With `split`. Sizes of the arrays that it names are those of these rows. An input that
     * `streams` comes a piece at a time, and any other whole. */
    struct range rows;
    bool split[USER_MAX_ARRAYS], streams[OP_MAX_INPUTS];

    struct user_arg args[USER_MAX_ARGS];
    struct user_value values[USER_MAX_VALUES];
    size_t arg_count, value_count;
};

extern const struct op cuda_op;

/* The launch for some rows of a kernel with `split`. Of the whole, only the shapes count: its
 * numbers are those of its last row alone, and its grid is empty. */
enum status user_cut(const struct user_kernel *whole, struct range rows, struct user_kernel *piece,
                     struct error *err);

/* How far into an input, as a piece gets it, lie the values that start or check an output. */
uint64_t user_piece_offset(const struct user_kernel *piece, int input, int output);

enum compiler_tool { TOOL_NVRTC = 1, TOOL_NVCC = 2, TOOL_PTXAS = 4 };

/* An allowed compiler flag, spelt anew from our own table: none of the user's text is in it. */
struct user_option {
    char text[48];
    unsigned tools; /* Those that take it. */
};

enum status user_option_parse(const char *given, struct user_option *option, struct error *err);

#endif
