#include "kernels/ops/cuda/spec.h"

#include <math.h>
#include <string.h>

#include "proto/base.h"
#include "proto/element.h"
#include "proto/json.h"

#define AT(member) .offset = offsetof(struct user_kernel, member)
#define OPTIONAL(member) AT(member), .optional = true

static const struct param params[] = {
    {"source", PARAM_TEXT, OPTIONAL(source), .help = "CUDA C++. Give this or ptx."},
    {"ptx", PARAM_TEXT, OPTIONAL(ptx), .help = "PTX. Give this or source."},
    {"headers", PARAM_OBJECT, OPTIONAL(headers), .help = "File names and their text."},
    {"defines", PARAM_OBJECT, OPTIONAL(defines), .help = "Macros and their values."},
    {"options", PARAM_LIST, OPTIONAL(options), .help = "Compiler flags, such as --use_fast_math."},
    {"kernel", PARAM_TEXT, OPTIONAL(kernel),
     .help = "Its name, with any template arguments. Optional if there is only one."},
    {"block", PARAM_ANY, OPTIONAL(given.block),
     .help = "Threads a block, as [x, y, z]; [256] by default."},
    {"grid", PARAM_ANY, OPTIONAL(given.grid),
     .help = "Blocks, as [x, y, z]. Give this or threads."},
    {"threads", PARAM_ANY, OPTIONAL(given.threads),
     .help = "All threads, rounded up to whole blocks."},
    {"shared_bytes", PARAM_INT, AT(shared_bytes), .fallback = "0", .max = 0x1p30,
     .help = "Dynamic shared memory a block."},
    {"cooperative", PARAM_BOOL, AT(cooperative), .fallback = "false",
     .help = "Allows grid.sync(). The grid defaults to as many blocks as fit."},
    {"args", PARAM_LIST, OPTIONAL(given.args),
     .help = "Arrays' names, numbers, and sizes such as \"$x.size\"."},
    {"outputs", PARAM_OBJECT, OPTIONAL(given.outputs),
     .help = "By name: {dtype, shape}, {like: INPUT} or {from: INPUT}. With split, {combine: sum} "
             "adds one up over the pieces."},
    {"split", PARAM_LIST, OPTIONAL(given.split),
     .help = "Arrays whose rows are independent: the job then streams, and may use several gpus."},
    {"constants", PARAM_OBJECT, OPTIONAL(constants),
     .help = "__constant__ symbols, and the inputs that fill them."},
    {"iterations", PARAM_INT, AT(iterations), .fallback = "1", .min = 1, .max = 1e5,
     .help = "How often to launch it."},
    {"swap", PARAM_LIST, OPTIONAL(given.swap),
     .help = "Pairs of outputs that change places between launches."},
    {"expect", PARAM_OBJECT, OPTIONAL(given.expect),
     .help = "By output: {input, rtol, atol} to check it against."},
    {"on_mismatch", PARAM_CHOICE, AT(given.on_mismatch), .fallback = "\"fail\"",
     .choices = on_mismatch_names, .help = "Whether a failed check fails the job."},
    {"benchmark", PARAM_OBJECT, OPTIONAL(given.benchmark),
     .help = "{launches: 20} more, each timed from the same start with a cold cache."},
    {"bytes", PARAM_ANY, OPTIONAL(given.bytes), .help = "What one launch must read and write."},
    {"flops", PARAM_ANY, OPTIONAL(given.flops), .help = "One launch's arithmetic."},
    {"compile_only", PARAM_BOOL, AT(compile_only), .fallback = "false",
     .help = "Compile, check any args, and stop. It needs no GPU."},
    {"arch", PARAM_TEXT, OPTIONAL(arch),
     .help = "Such as sm_90a. By default the worker's card's, or sm_90 without one."},
    {0},
};

static const struct param benchmark_fields[] = {
    {"launches", PARAM_INT, AT(benchmark_launches), .fallback = "20", .min = 1, .max = 1e4},
    {0},
};

/* Whether a launch of that size fits is for the worker to say, which knows the kernel. */
static enum status parse_extents(const struct user_kernel *user, json_t *json, uint64_t extents[3],
                                 struct error *err)
{
    struct shape shape = {0};
    TRY(user_dims(user, json, &shape, err));
    if (shape.ndim < 1 || shape.ndim > 3)
        return FAIL(err, WQ_INVALID, "a launch has 1 to 3 dimensions, not %d", shape.ndim);
    for (int d = 0; d < 3; d++)
        extents[d] = d < shape.ndim ? shape.dims[d] : 1;
    return WQ_OK;
}

static enum status parse_launch(struct user_kernel *user, struct error *err)
{
    user->block[0] = 256;
    user->block[1] = user->block[2] = 1;
    if (user->given.block)
        TRY(error_under(parse_extents(user, user->given.block, user->block, err), err, "block"));
    if (!user->block[0] || !user->block[1] || !user->block[2])
        return FAIL_AT(err, "block", "a block needs at least one thread in each dimension");

    json_t *threads = user->given.threads;
    user->has_grid = threads || user->given.grid;
    if (threads && user->given.grid)
        return FAIL_AT(err, "threads", "give either 'grid' or 'threads', not both");
    if (!user->has_grid && !user->cooperative && !user->compile_only)
        return FAIL_AT(err, "grid", "a launch needs 'grid', or 'threads' such as [\"$x.size\"]");
    if (user->has_grid)
        TRY(error_under(parse_extents(user, threads ? threads : user->given.grid, user->grid, err),
                        err, threads ? "threads" : "grid"));
    for (int d = 0; d < 3 && threads; d++)
        user->grid[d] = divide_up(user->grid[d], user->block[d]);
    return WQ_OK;
}

/* A plain number is for all the rows, of which this launch has a `fraction`. */
static enum status parse_amount(const struct user_kernel *user, const json_t *json, double fraction,
                                double *amount, struct error *err)
{
    struct number number;
    if (!json)
        return WQ_OK;
    TRY(user_number(user, json, &number, err));
    *amount = scalar_to_real(number.kind, number.value);
    if (!(*amount >= 0 && *amount <= 1e18))
        return FAIL(err, WQ_INVALID, "%g is not a count from 0 to 10^18", *amount);
    if (!user_names_a_size(json))
        *amount *= fraction;
    return WQ_OK;
}

static double bytes_of_arrays_passed(const struct user_kernel *user)
{
    bool counted[USER_MAX_ARRAYS] = {false};
    double bytes = 0;
    for (const struct user_value *value = user->values; value < user->values + user->value_count;
         value++) {
        if ((value->kind == VALUE_ARRAY || value->kind == VALUE_TEXTURE) &&
            !counted[value->array]) {
            counted[value->array] = true;
            bytes += (double)shape_bytes(&user->shapes[value->array]);
        }
    }
    return bytes;
}

static enum status parse_constants(struct user_kernel *user, struct error *err)
{
    int *array = user->constant_inputs;
    const char *symbol = NULL;
    json_t *input = NULL;
    json_object_foreach (user->constants, symbol, input)
        TRY(error_under(user_pick_array(user, ROLE_INPUT, input, array++, err), err, symbol));
    return WQ_OK;
}

/* All that follows from the arrays' sizes, and so differs from piece to piece. */
static enum status parse_sized(struct user_kernel *user, double fraction, struct op_layout *layout,
                               struct error *err)
{
    TRY(user_parse_args(user, layout, err));
    TRY(parse_launch(user, err));
    user->bytes = bytes_of_arrays_passed(user);
    user->flops = NAN;
    TRY(error_under(parse_amount(user, user->given.bytes, fraction, &user->bytes, err), err,
                    "bytes"));
    return error_under(parse_amount(user, user->given.flops, fraction, &user->flops, err), err,
                       "flops");
}

/* Any row may be a piece by itself, and the last has the largest "$first_row". */
static enum status parse_last_row(struct user_kernel *user, struct op_layout *layout,
                                  struct error *err)
{
    struct range all = user->rows;
    user_take_rows(user, (struct range){max_u64(all.count, 1) - 1, 1});
    TRY(parse_sized(user, 1, layout, err));
    user_take_rows(user, all);
    memset(user->grid, 0, sizeof user->grid);
    return WQ_OK;
}

enum status user_cut(const struct user_kernel *whole, struct range rows, struct user_kernel *piece,
                     struct error *err)
{
    *piece = *whole;
    piece->arg_count = piece->value_count = 0;
    memset(piece->values, 0, sizeof piece->values);
    user_take_rows(piece, rows);
    return parse_sized(piece, (double)rows.count / (double)whole->rows.count,
                       &(struct op_layout){0}, err);
}

static enum status parse_all(struct user_kernel *user, struct op_layout *layout, struct error *err)
{
    TRY(user_check_code(user, err));
    TRY(user_parse_outputs(user, layout, err));
    TRY(user_parse_split(user, err));
    TRY(user->given.split ? parse_last_row(user, layout, err) : parse_sized(user, 1, layout, err));
    TRY(user_parse_expect(user, layout, err));
    TRY(error_under(parse_constants(user, err), err, "constants"));
    TRY(user_lay_out_split(user, layout, err));
    if (!user->given.benchmark)
        return WQ_OK;
    return error_under(
        params_parse(benchmark_fields, "field", NULL, user->given.benchmark, user, err), err,
        "benchmark");
}

static enum status lay_out(void *parsed, const struct shape *inputs, struct op_layout *layout,
                           struct error *err)
{
    struct user_kernel *user = parsed;
    user->input_count = user->array_count = (int)layout->input_count;
    for (size_t i = 0; i < layout->input_count; i++) {
        user->names[i] = layout->inputs[i].name;
        user->shapes[i] = inputs[i];
    }
    layout->compile_only = user->compile_only;
    layout->benchmark = user->given.benchmark != NULL;
    return error_under(parse_all(user, layout, err), err, "params");
}

const struct op cuda_op = {
    .name = "cuda",
    .summary = "Your own kernel: compiled, checked against its arguments, run and measured. "
               "Without compile_only, the example runs on a GPU.",
    .example =
        "{\"op\": \"cuda\", \"params\": {\"source\": \"__global__ void scale(const float *x, "
        "float *y, float a, int n) { int i = blockIdx.x * blockDim.x + threadIdx.x; "
        "if (i < n) y[i] = a * x[i]; }\", \"threads\": [\"$x.size\"], \"args\": [\"x\", \"y\", "
        "2.5, \"$x.size\"], \"outputs\": {\"y\": {\"like\": \"x\"}}, \"compile_only\": true}, "
        "\"inputs\": {\"x\": {\"values\": [1, 2, 3], \"dtype\": \"float32\"}}}",
    .params = params,
    .params_size = sizeof(struct user_kernel),
    .user_code = true,
    .lay_out = lay_out,
};
