#include "worker/guest/user_step.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/device/cuda/device.h"
#include "proto/base.h"
#include "proto/json.h"
#include "worker/guest/digest.h"
#include "worker/guest/expect.h"
#include "worker/guest/fit.h"
#include "worker/guest/guards.h"
#include "worker/guest/ledger.h"
#include "worker/guest/modules.h"
#include "worker/guest/suspects.h"

/* Far fewer than the driver queues before a launch has to wait. */
enum { MAX_QUIET_LAUNCHES = 64 };

struct user_step {
    struct task *task;
    size_t index;
    struct program program;
    struct compiled_facts facts;
    struct launcher launcher;
    struct guards guards;

    /* With `split`. */
    struct user_kernel *piece; /* The latest. */
    bool more_pieces;
    struct ledgers ledgers;
};

static enum status refuse_choice(const struct program *program, struct error *err)
{
    const json_t *kernels = json_member(program->about, "kernels");
    struct text text;
    FILE *out = text_open(&text);
    for (size_t i = 0; i < json_array_size(kernels); i++)
        fprintf(out, "%s%s", i ? ", " : "", json_text_at(json_array_get(kernels, i), "name"));
    char *names = text_take(&text);
    error_set(err, WQ_COMPILE_ERROR, "the code has %zu kernels, so 'kernel' must name one: %s",
              json_array_size(kernels), names);
    free(names);
    return WQ_COMPILE_ERROR;
}

/* A step that only compiles is checked as far as it describes a launch. */
static enum status compile(struct task *task, size_t index, struct device *device,
                           struct error *err)
{
    const struct user_kernel *user = task->spec.plan.steps[index].params;
    struct user_step *step = task->steps[index].user = NEW(struct user_step);
    struct program *program = &step->program;
    struct launcher *launcher = &step->launcher;
    json_t *info = task->steps[index].info;
    *step = (struct user_step){.task = task,
                               .index = index,
                               .launcher = {.device = device, .user = user, .program = program}};
    TRY(program_fetch(program, user, device, task->gang.attempt, info, err));
    if (task->spec.plan.compile_only)
        json_object_set_new(info, "kernels", program_list_kernels(program, user));
    TRY(signature_find_constants(program, user, launcher->constant_symbols, err));
    bool is_launch = !user->compile_only || user->given.args || user->has_grid;
    if (!program->kernel)
        return is_launch ? refuse_choice(program, err) : WQ_OK;
    step->facts = program_facts(program->kernel);
    if (user->given.args || !user->compile_only)
        TRY(signature_bind(program->kernel, user, &launcher->arguments, err));
    if (is_launch)
        suspects_warn(program->kernel, user, stdout);
    return is_launch || user->given.block ? fit_check(program, user, err) : WQ_OK;
}

static void find_arrays(const struct user_step *step, struct launcher *launcher)
{
    const struct task *task = step->task;
    const struct plan_step *planned = &task->spec.plan.steps[step->index];
    size_t input_count = planned->layout.input_count;
    for (size_t i = 0; i < input_count; i++) {
        launcher->arrays[i] = task->shards[planned->inputs[i]].memory;
        launcher->copies[i] = task->steps[step->index].copies[i];
    }
    for (size_t o = 0; o < planned->layout.output_count; o++)
        launcher->arrays[input_count + o] = task->shards[planned->output + o].memory;
    launcher->scratch = task->steps[step->index].scratch;
}

static enum status launch_all(struct user_step *step, struct error *err)
{
    struct launcher *launcher = &step->launcher;
    const struct user_kernel *user = launcher->user;
    struct task *task = step->task;
    struct meter *meter = &task->meter;
    if (extents_product(launcher->grid) == 0)
        return WQ_OK;
    if (!step->more_pieces)
        task_note_replay(task, (struct replay){.metered_call = meter->call_count,
                                               .user = step,
                                               .timed_launches = user->benchmark_launches,
                                               .info = task->steps[step->index].info});
    struct metered_call call = {.step = &task->spec.plan.steps[step->index],
                                .stage = STAGE_KERNEL,
                                .cost = {user->bytes, user->flops},
                                .bytes_from = user->given.bytes ? "declared" : "array_sizes",
                                .compiled = &step->facts};
    for (int64_t i = 0; i < user->iterations; i++) {
        meter_begin_call(meter, call);
        enum status status = launcher_launch(launcher, err);
        meter_end_call(meter);
        TRY(status);
    }
    return WQ_OK;
}

/* The driver's word for a fault with its likely cause, or the line that a failed assert printed. */
static enum status await_kernel(const struct user_step *step, struct error *err)
{
    cudaError_t result = cudaStreamSynchronize(cuda_stream(step->launcher.device));
    if (result == cudaSuccess)
        return WQ_OK;
    json_t *log = console_text(&step->task->console);
    const char *text = log ? json_string_value(log) : "";
    const char *line = result == cudaErrorAssert ? strstr(text, "Assertion `") : NULL;
    while (line && line > text && line[-1] != '\n')
        line--;

    const char *suspect = suspects_explain(step->program.kernel, step->launcher.user, result);
    if (line)
        error_set(err, WQ_KERNEL_FAULT, "a failed assert, at %.*s", (int)strcspn(line, "\n"), line);
    else
        error_set(err, WQ_KERNEL_FAULT, "%s (%s)%s%s", cudaGetErrorString(result),
                  cudaGetErrorName(result), suspect ? "; " : "", suspect ? suspect : "");
    json_decref(log);
    return WQ_KERNEL_FAULT;
}

static bool is_quiet(const struct user_step *step)
{
    const struct user_kernel *user = step->launcher.user;
    const json_t *about = step->program.about;
    const struct task *task = step->task;
    bool is_last = task->steps[step->index].place + 1 == task->itinerary.count;
    bool has_texture = false;
    for (size_t v = 0; v < user->value_count; v++)
        has_texture |= user->values[v].kind == VALUE_TEXTURE;
    return module_may_stay(&step->program) && !json_is_true(json_member(about, "prints")) &&
           !json_is_true(json_member(about, "uses_heap")) && is_last && !user->given.split &&
           user->iterations <= MAX_QUIET_LAUNCHES && !has_texture &&
           json_integer_at(step->program.kernel, "local_bytes") <= DEFAULT_STACK_BYTES;
}

static enum status prepare_launch(struct user_step *step, struct error *err)
{
    struct launcher *launcher = &step->launcher;
    TRY(guards_raise(&step->guards, step->task, step->index, launcher, err));
    TRY(launcher_open(launcher, err));
    return launcher_rewind(launcher, err);
}

static enum status set_up(struct user_step *step, struct error *err)
{
    find_arrays(step, &step->launcher);
    return prepare_launch(step, err);
}

static enum status name_kernel(enum status status, const struct user_step *step, struct error *err)
{
    if (status != WQ_KERNEL_FAULT)
        return status;
    struct error cause = *err;
    return FAIL(err, WQ_KERNEL_FAULT, "the kernel %.100s failed: %.380s", step->facts.name,
                cause.message);
}

static enum status start(struct user_step *step, struct error *err)
{
    struct task *task = step->task;
    /* What a kernel leaves on the device's heap stays there as long as the context. */
    task->spoils_executor |= json_is_true(json_member(step->program.about, "uses_heap"));
    enum status status = launch_all(step, err);
    if (status == WQ_OK)
        status = inspect_guards(step->launcher.device, step->guards.items, step->guards.count,
                                &task->tray.checks->stray_address, err);
    if (status == WQ_OK)
        status = expect_compare(&step->launcher, false, task->tray.checks->verdicts, err);
    /* A launch may be the first to hear of an earlier one's fault. */
    if (status != WQ_OK)
        TRY(name_kernel(await_kernel(step, err), step, err));
    return status;
}

static enum status check_for_faults(struct user_step *step, bool has_ended, struct error *err)
{
    if (!has_ended)
        TRY(name_kernel(await_kernel(step, err), step, err));
    uint64_t address = step->task->tray.checks->stray_address;
    return name_kernel(guards_judge(address, &step->launcher, err), step, err);
}

static enum status conclude(struct user_step *step, bool has_ended, struct error *err)
{
    TRY(check_for_faults(step, has_ended, err));
    return expect_judge(step->launcher.user, step->task->tray.checks->verdicts,
                        step->task->steps[step->index].info, err);
}

static enum status bind_piece(struct user_step *step, const struct piece *piece, struct error *err)
{
    struct launcher *launcher = &step->launcher;
    if (!step->piece)
        step->piece = NEW(struct user_kernel);
    launcher->user = step->piece;
    if (user_cut(step->task->spec.plan.steps[step->index].params, piece->rows, step->piece, err) !=
        WQ_OK)
        return err->status = WQ_BAD_LAUNCH;
    free(launcher->arguments.bytes);
    launcher->arguments.bytes = NULL;
    TRY(signature_bind(step->program.kernel, step->piece, &launcher->arguments, err));
    TRY(fit_check(&step->program, step->piece, err));

    int input_count = step->piece->input_count;
    find_arrays(step, launcher);
    for (int array = 0; array < step->piece->array_count; array++)
        launcher->arrays[array] = array < input_count
                                      ? piece->inputs[array]
                                      : step->task->steps[step->index].pieces[array - input_count];
    step->more_pieces = !piece->is_last;
    return WQ_OK;
}

static struct ledgers *ledgers_of(struct user_step *step)
{
    const struct task *task = step->task;
    step->ledgers = (struct ledgers){.device = step->launcher.device,
                                     .layout = &task->spec.plan.steps[step->index].layout,
                                     .memory = task->steps[step->index].partials,
                                     .member = task->gang.member,
                                     .members = task->gang.members,
                                     .head = step->ledgers.head};
    return &step->ledgers;
}

static enum status make_piece(struct user_step *step, const struct piece *piece, struct error *err)
{
    struct launcher *launcher = &step->launcher;
    TRY(bind_piece(step, piece, err));
    TRY(prepare_launch(step, err));
    TRY(start(step, err));
    TRY(check_for_faults(step, false, err));
    const struct user_kernel *user = step->piece;
    for (int array = user->input_count; array < user->array_count; array++)
        if (user->split[array])
            TRY(launcher->device->ops->queue_copy(
                launcher->device, COPY_WITHIN, piece->outputs[array - user->input_count],
                launcher->arrays[array], shape_bytes(&user->shapes[array]), err));
    return ledger_enter(ledgers_of(step), launcher, step->task->tray.checks->verdicts, err);
}

static enum status run_piece(struct user_step *step, const struct piece *piece, struct error *err)
{
    if (make_piece(step, piece, err) == WQ_OK)
        return WQ_OK;
    struct error cause = *err;
    return FAIL(err, cause.status, "in the piece of rows %" PRIu64 " to %" PRIu64 ", %.440s",
                piece->rows.first, range_end(piece->rows) - 1, cause.message);
}

static enum status post(struct user_step *step, struct error *err)
{
    return ledger_post(ledgers_of(step), err);
}

/* The step's own launcher stays at the last piece, to be replayed. */
static enum status settle(struct user_step *step, struct error *err)
{
    const struct user_kernel *user = step->task->spec.plan.steps[step->index].params;
    struct launcher whole = {.device = step->launcher.device, .user = user};
    struct verdict *verdicts = step->task->tray.checks->verdicts;
    const struct ledger_head *head = &step->ledgers.head;
    find_arrays(step, &whole);
    TRY(ledger_total(&step->ledgers, whole.arrays + user->input_count, err));
    memcpy(verdicts, head->verdicts, sizeof head->verdicts);
    TRY(expect_compare(&whole, true, verdicts, err));
    TRY(whole.device->ops->queue_wait(whole.device, err));
    json_t *info = step->task->steps[step->index].info;
    json_object_set_new(info, "split",
                        json_pack("{s:I, s:I}", "pieces", (json_int_t)head->pieces, "most_rows",
                                  (json_int_t)head->most_rows));
    return expect_judge(user, verdicts, info, err);
}

static enum status rewind_step(struct user_step *step, struct error *err)
{
    return launcher_rewind(&step->launcher, err);
}

static enum status launch(struct user_step *step, struct error *err)
{
    return launcher_launch(&step->launcher, err);
}

static void close_step(struct user_step *step)
{
    launcher_close(&step->launcher);
}

static void release(struct user_step *step)
{
    free(step->launcher.arguments.bytes);
    free(step->guards.items);
    free(step->piece);
    message_release(&step->program.answer);
    free(step);
}

const struct user_step_ops *const user_steps =
    &(const struct user_step_ops){.compile = compile,
                                  .is_quiet = is_quiet,
                                  .set_up = set_up,
                                  .start = start,
                                  .conclude = conclude,
                                  .run_piece = run_piece,
                                  .post = post,
                                  .settle = settle,
                                  .rewind = rewind_step,
                                  .launch = launch,
                                  .close = close_step,
                                  .release = release,
                                  .copy_digested = digest_copy};
