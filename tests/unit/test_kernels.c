/* Calls every op's kernels directly, on allocations of exactly the right size, so that a sanitizer
 * sees any stray access. At each alignment the result must be the CPU's at the natural one.
 * With the argument "cuda" it tests the GPU. */
#include "tests/unit/unit.h"

#include <math.h>

#include "kernels/ops.h"
#include "kernels/solver.h"
#include "proto/element.h"
#include "proto/spec.h"

enum { MAX_ARRAYS = 8 };

static struct device *cpu, *tested;

struct trial {
    struct device *device;
    const struct plan *plan;
    uint64_t skew; /* Elements that each array lies past its allocation's start. */
    void *blocks[MAX_ARRAYS + 2];
    size_t block_count;
    char *arrays[MAX_ARRAYS];
};

static char *allocate(struct trial *trial, uint64_t bytes)
{
    struct error err;
    void **block = &trial->blocks[trial->block_count++];
    assert_ok(trial->device->ops->alloc(trial->device, bytes, block, &err), &err);
    return *block;
}

static enum status launch(struct solver *solver, const char *role, solver_kernel *kernel,
                          const void *arguments, size_t size, struct error *err)
{
    (void)role, (void)size;
    return kernel(&(struct op_call){.device = solver->call->device, .params = arguments}, err);
}

static void charge(struct solver *solver, struct cost cost)
{
    (void)solver, (void)cost;
}

static enum status confer(struct solver *solver, const void *note, size_t size, void *notes,
                          struct error *err)
{
    (void)solver, (void)err;
    memmove(notes, note, size);
    return WQ_OK;
}

static void run_step(struct trial *trial, const struct plan_step *step)
{
    struct device *device = trial->device;
    const struct op_kernels *kernels = op_kernels_for(step->op, device->backend);
    const struct shape *shape = &step->layout.outputs[0];
    uint64_t skew_bytes = trial->skew * dtype_size(shape->dtype);
    char *output = trial->arrays[step->output] =
        allocate(trial, skew_bytes + shape_bytes(shape)) + skew_bytes;
    struct op_call call = {.device = device,
                           .params = step->params,
                           .output_dtype = shape->dtype,
                           .output = output,
                           .count = plan_step_units(trial->plan, step, 0, 1).count};
    for (size_t i = 0; i < step->layout.input_count; i++) {
        call.inputs[i] = trial->arrays[step->inputs[i]];
        call.input_dtypes[i] = trial->plan->arrays[step->inputs[i]].shape.dtype;
    }
    struct error err;
    if (step->layout.scratch_bytes)
        call.scratch = allocate(trial, step->layout.scratch_bytes);
    static const struct solver_ops alone = {.launch = launch, .charge = charge, .confer = confer};
    struct solver solver = {.ops = &alone, .call = &call, .layout = &step->layout, .members = 1};
    call.solver = &solver;
    if (step->layout.wants_spare)
        solver.spare = allocate(trial, shape_bytes(shape));
    if (!step->layout.partial_bytes) {
        assert_ok(kernels->run(&call, &err), &err);
        return;
    }
    call.output = allocate(trial, step->layout.partial_bytes);
    assert_ok(device->ops->queue_zero(device, call.output, step->layout.partial_bytes, &err), &err);
    assert_ok(kernels->run(&call, &err), &err);
    call.inputs[0] = call.output;
    call.output = output;
    call.count = 1;
    assert_ok(kernels->finish(&call, &err), &err);
}

static void *result_of(struct device *device, const struct plan *plan, uint64_t skew)
{
    struct trial trial = {.device = device, .plan = plan, .skew = skew};
    for (size_t s = 0; s < plan->step_count; s++)
        run_step(&trial, &plan->steps[s]);
    size_t array = plan->outputs[0].array;
    uint64_t bytes = shape_bytes(&plan->arrays[array].shape);
    void *result = alloc_zeroed(1, bytes);
    struct error err;
    assert_ok(device->ops->queue_wait(device, &err), &err);
    assert_ok(device->ops->lane_copy(device, 0, COPY_OUT, result, trial.arrays[array], bytes, &err),
              &err);
    assert_ok(device->ops->lane_wait(device, 0, &err), &err);
    for (size_t i = 0; i < trial.block_count; i++)
        device->ops->release(device, trial.blocks[i]);
    return result;
}

static bool agree(enum dtype dtype, union scalar got, union scalar want, uint64_t slack)
{
    static const double tolerances[] = {[2] = 1e-2, [4] = 1e-5, [8] = 1e-12};
    if (got.uint == want.uint || dtype_kind(dtype) != KIND_FLOAT)
        return got.uint + slack - want.uint <= 2 * slack;
    return fabs(got.real - want.real) <= tolerances[dtype_size(dtype)] * fabs(want.real);
}

/* Takes over `job`. Integers may differ by `slack`. */
static void check_within(uint64_t slack, char *job)
{
    struct job_spec spec = {0};
    struct error err;
    assert_ok(spec_parse(job, strlen(job), &(struct catalogue){.ops = op_table}, &spec, &err),
              &err);
    const struct shape *shape = &spec.plan.arrays[spec.plan.outputs[0].array].shape;
    void *want = result_of(cpu, &spec.plan, 0);
    for (uint64_t skew = tested == cpu; skew < 2; skew++) {
        void *got = result_of(tested, &spec.plan, skew);
        for (uint64_t i = 0; i < shape_elements(shape); i++)
            if (!agree(shape->dtype, element_load(shape->dtype, got, i),
                       element_load(shape->dtype, want, i), slack))
                fail_msg("element %lu differs, with skew %lu, in %s", i, skew, job);
        free(got);
    }
    free(want);
    spec_release(&spec);
    free(job);
}

static void check(char *job)
{
    check_within(0, job);
}

#define INPUT(name, dims, seed)                                                                    \
    "\"" name "\": {\"fill\": {\"dtype\": \"%s\", \"shape\": [" dims                               \
    "], \"pattern\": \"uniform\", \"seed\": " seed "}}"

static const int counts[] = {2, 17, 70001};

TEST(saxpy_agrees)
{
    for (const char *const *dtype = &dtype_names[DTYPE_INT8]; *dtype; dtype++)
        for (size_t c = 0; c < COUNT_OF(counts); c++)
            check(text_format("{\"op\": \"saxpy\", \"params\": {\"alpha\": 3}, \"inputs\": {" INPUT(
                                  "x", "%d", "1") ", " INPUT("y", "%d", "2") "}}",
                              *dtype, counts[c], *dtype, counts[c]));
}

TEST(cast_agrees)
{
    for (const char *const *from = dtype_names; *from; from++)
        for (const char *const *to = dtype_names; *to; to++)
            check(text_format(
                "{\"op\": \"cast\", \"params\": {\"dtype\": \"%s\"}, \"inputs\": {" INPUT(
                    "x", "1027", "1") "}}",
                *to, *from));
}

TEST(reduce_agrees)
{
    static const char *const hows[] = {"sum", "min", "max", "std"};
    for (const char *const *dtype = dtype_names; *dtype; dtype++)
        for (size_t h = 0; h < COUNT_OF(hows); h++)
            for (size_t c = 0; c < COUNT_OF(counts); c++)
                check(text_format(
                    "{\"op\": \"reduce\", \"params\": {\"how\": \"%s\"}, \"inputs\": {" INPUT(
                        "x", "%d", "1") "}}",
                    hows[h], *dtype, counts[c]));
}

TEST(matmul_agrees)
{
    for (const char *const *dtype = &dtype_names[DTYPE_INT8]; *dtype; dtype++)
        for (int inner = 20; inner <= 21; inner++)
            check(text_format("{\"op\": \"matmul\", \"inputs\": {" INPUT(
                                  "a", "67, %d", "1") ", " INPUT("b", "%d, 68", "2") "}}",
                              *dtype, inner, *dtype, inner));
}

TEST(vector_ops_agree)
{
    static const char *const ops[] = {
        "\"scan\"",
        "\"scan\", \"params\": {\"exclusive\": true}",
        "\"sort\"",
        "\"sort\", \"params\": {\"descending\": true}",
        "\"histogram\", \"params\": {\"bins\": 7, \"min\": 0, \"max\": 0.9}",
    };
    for (const char *const *dtype = dtype_names; *dtype; dtype++)
        for (size_t o = 0; o < COUNT_OF(ops); o++)
            for (int count = 1; count < 30000; count = 150 * count + 1)
                check(text_format("{\"op\": %s, \"inputs\": {" INPUT("x", "%d", "1") "}}", ops[o],
                                  *dtype, count));
}

static const char *const image_shapes[] = {"1, 1",    "70, 3",     "67, 131",
                                           "263, 70", "35, 69, 3", "19, 45, 4"};
static const char *const image_dtypes[] = {"uint8", "uint16", "bfloat16", "float32", "float64"};

TEST(image_ops_agree)
{
    static const char *const ops[] = {
        "\"greyscale\"",
        "\"blur\"",
        "\"blur\", \"params\": {\"sigma\": 2}",
        "\"blur\", \"params\": {\"radius\": 30}",
        "\"resize\", \"params\": {\"width\": 50, \"height\": 41}",
    };
    for (size_t d = 0; d < COUNT_OF(image_dtypes); d++) {
        for (size_t s = 0; s < COUNT_OF(image_shapes); s++) {
            for (size_t o = 0; o < COUNT_OF(ops); o++)
                check_within(
                    1, text_format("{\"op\": %s, \"inputs\": {" INPUT("image", "%s", "1") "}}",
                                   ops[o], image_dtypes[d], image_shapes[s]));
            for (int side = 3; side < 16; side = 2 * side - 1)
                check_within(
                    1, text_format(
                           "{\"op\": \"convolve\", \"params\": {\"border\": \"reflect\"}, "
                           "\"inputs\": {"
                           "\"mask\": {\"fill\": {\"shape\": [%d, %d], \"value\": 0.01}}, " INPUT(
                               "image", "%s", "1") "}}",
                           side, side, image_dtypes[d], image_shapes[s]));
            check(text_format("{\"op\": \"transpose\", \"inputs\": {" INPUT("x", "%s", "1") "}}",
                              image_dtypes[d], image_shapes[s]));
        }
    }
}

TEST(pictures_agree)
{
    check(text_duplicate("{\"op\": \"mandelbrot\", \"params\": {\"width\": 67, \"height\": 35}}"));
    for (int sites = 1; sites < 5000; sites *= 70)
        check(text_format("{\"op\": \"voronoi\", \"params\": {\"width\": 301, \"height\": 199}, "
                          "\"inputs\": {" INPUT("sites", "%d, 2", "1") "}}",
                          "uint8", sites));
}

TEST(jacobi_agrees)
{
    static const char *const shapes[] = {"1, 1", "70, 3", "49, 113", "163, 371"};
    for (const char *const *dtype = &dtype_names[DTYPE_FLOAT32]; *dtype; dtype++)
        for (size_t s = 0; s < COUNT_OF(shapes); s++)
            for (int settles = 0; settles < 2; settles++)
                check(text_format(
                    "{\"op\": \"jacobi\", \"params\": {\"iterations\": 19, \"tolerance\": %g}, "
                    "\"inputs\": {" INPUT("grid", "%s", "1") "}}",
                    0.2 * settles, *dtype, shapes[s]));
}

int main(int argc, char **argv)
{
    struct error err;
    cpu = tested = cpu_device_open(2, 1);
    if (argc > 1 && strcmp(argv[1], "cuda") == 0)
        assert_ok(cuda_device_open(0, 1, &tested, &err), &err);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(saxpy_agrees),     cmocka_unit_test(cast_agrees),
        cmocka_unit_test(reduce_agrees),    cmocka_unit_test(matmul_agrees),
        cmocka_unit_test(vector_ops_agree), cmocka_unit_test(image_ops_agree),
        cmocka_unit_test(pictures_agree),   cmocka_unit_test(jacobi_agrees)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
