#include "worker/compile/build.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/json.h"
#include "proto/names.h"
#include "worker/compile/messages.h"
#include "worker/compile/probe.h"
#include "worker/compile/ptx.h"
#include "worker/compile/unmanage.h"

enum { MAX_CODE_BYTES = 64 << 20 };

struct builder {
    struct toolchain chain;
    const char *text, *kernel;
    const json_t *constants;

    const char *compiler;
    translate_fn *translate;
    struct translation *result;
    json_t *program;
    bool final; /* Another compiler would say the same. */
};

static enum status translate(struct builder *builder, const char *kernel, const json_t *constants,
                             struct error *err)
{
    translation_release(builder->result);
    char *text = probe_append(builder->text, kernel, constants);
    enum status status = builder->translate(&builder->chain, text, builder->result, err);
    free(text);
    char *first = status == WQ_COMPILE_ERROR ? messages_first_error(builder->result->log) : NULL;
    if (first)
        error_set(err, status, "%s", first);
    free(first);
    TRY(status);
    json_decref(builder->program);
    builder->program = ptx_describe(builder->result->ptx);
    messages_read_resources(builder->result->log, json_member(builder->program, "kernels"));
    probe_read_answers(builder->program, constants);
    return WQ_OK;
}

static enum status error_add(struct error *err, const char *remark)
{
    struct error first = *err;
    return FAIL(err, first.status, "%.350s (%s)", first.message, remark);
}

static bool log_has(const struct builder *builder, const char *words)
{
    return builder->result->log && strstr(builder->result->log, words);
}

static enum status refuse_name(const struct builder *builder, const json_t *kernels,
                               struct error *err)
{
    if (json_array_size(kernels) == 0)
        return FAIL(err, WQ_COMPILE_ERROR,
                    "the code has no kernel%s%.200s%s; a template needs its arguments, as in "
                    "\"kernel\": \"sum<float, 256>\", and a static kernel its name",
                    builder->kernel ? " '" : "", builder->kernel ? builder->kernel : "",
                    builder->kernel ? "'" : "");
    const char **names = alloc_zeroed(json_array_size(kernels) + 1, sizeof *names);
    for (size_t i = 0; i < json_array_size(kernels); i++)
        names[i] = json_text_at(json_array_get(kernels, i), "name");
    int index = 0;
    names_pick(names, "kernel", builder->kernel, &index, err);
    free(names);
    return err->status = WQ_COMPILE_ERROR;
}

static enum status choose_kernel(struct builder *builder, struct error *err)
{
    const json_t *kernels = json_member(builder->program, "kernels");
    const char *name = builder->kernel;
    if (!name && json_array_size(kernels) > 1)
        return WQ_OK;
    const json_t *chosen = NULL;
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        const json_t *kernel = json_array_get(kernels, i);
        if (name && !json_member(kernel, "asked") &&
            strcmp(name, json_text_at(kernel, "name")) != 0 &&
            strcmp(name, json_text_at(kernel, "symbol")) != 0)
            continue;
        if (chosen)
            return FAIL(
                err, WQ_COMPILE_ERROR,
                "'%.100s' is overloaded; give 'kernel' a mangled name, such as %.150s or %.150s",
                name, json_text_at(chosen, "symbol"), json_text_at(kernel, "symbol"));
        chosen = kernel;
        json_object_set_new(builder->program, "chosen", json_integer((json_int_t)i));
    }
    return chosen ? WQ_OK : refuse_name(builder, kernels, err);
}

/* The symbol of an extern "C" kernel has no types, and a template's may have some unresolved. If
 * the job gave no name there was nothing to ask after, but now there is. */
static enum status ask_after_only_kernel(struct builder *builder, struct error *err)
{
    const json_t *kernels = json_member(builder->program, "kernels");
    const json_t *kernel = json_array_get(kernels, 0);
    char *name = text_duplicate(json_text_at(kernel, "name"));
    bool in_doubt = strchr(name, '<') || strcmp(name, json_text_at(kernel, "symbol")) == 0;
    enum status status = WQ_OK;
    if (json_array_size(kernels) == 1 && in_doubt &&
        translate(builder, name, builder->constants, err) != WQ_OK)
        status = translate(builder, NULL, NULL, err);
    free(name);
    return status;
}

/* A question that does not compile is dropped, so that the error is said in the job's own terms. */
static enum status build_source(struct builder *builder, const char *compiler, translate_fn *with,
                                struct error *err)
{
    builder->compiler = compiler;
    builder->translate = with;
    enum status status = translate(builder, builder->kernel, builder->constants, err);
    if (status != WQ_OK && json_array_size(builder->constants) > 0 && log_has(builder, PROBE_FILE))
        status = translate(builder, builder->kernel, NULL, err);
    /* An error inside the template that was asked for is the source's own. */
    bool misnamed = status != WQ_OK && builder->kernel && log_has(builder, PROBE_FILE) &&
                    !log_has(builder, "during instantiation") &&
                    !log_has(builder, "detected during:");
    struct error about_name = misnamed ? *err : (struct error){0};
    if (misnamed)
        status = translate(builder, NULL, NULL, err);
    if (status == WQ_OK && !builder->kernel)
        status = ask_after_only_kernel(builder, err);
    TRY(status);
    status = choose_kernel(builder, err);
    builder->final = status == WQ_OK || !misnamed || !strchr(builder->kernel, '<');
    if (builder->final)
        return status;
    const char *words = strstr(about_name.message, "error: ");
    return FAIL(err, WQ_COMPILE_ERROR, "'%.150s' is no kernel of this code: %.300s",
                builder->kernel, words ? words + strlen("error: ") : about_name.message);
}

/* Where both find the same error, NVRTC's log is the better: nvcc's quotes the line with macros
 * expanded. */
static enum status build_by_nvcc(struct builder *builder, struct error *err)
{
    struct error first = *err;
    char *first_log = text_duplicate(builder->result->log);
    enum status status = build_source(builder, "nvcc", nvcc_translate, err);
    if (status == WQ_COMPILE_ERROR && strcmp(first.message, err->message) == 0) {
        free(builder->result->log);
        builder->result->log = first_log;
    } else {
        free(first_log);
    }
    return status;
}

static enum status build(struct builder *builder, bool is_ptx, struct error *err)
{
    if (is_ptx) {
        builder->compiler = "ptxas";
        builder->translate = ptxas_translate;
        TRY(translate(builder, NULL, NULL, err));
        return choose_kernel(builder, err);
    }
    enum status status = build_source(builder, "nvrtc", nvrtc_translate, err);
    if (status != WQ_COMPILE_ERROR || builder->final)
        return status;
    if (toolchain_has(&builder->chain, "nvcc"))
        return build_by_nvcc(builder, err);
    return error_add(
        err,
        "this worker has NVRTC but no nvcc, so it takes neither host code nor the C++ library");
}

static enum status prepare(struct builder *builder, json_t *request, struct error *err)
{
    struct toolchain *chain = &builder->chain;
    int major = 0;
    char variant[2] = "";
    // NOLINTNEXTLINE(cert-err34-c)
    sscanf(json_text_at(request, "arch"), "sm_%4d%1[af]", &major, variant);
    snprintf(chain->arch, sizeof chain->arch, "sm_%d%s", major, variant);
    const json_t *options = json_member(request, "options");
    for (; chain->option_count < min_u64(json_array_size(options), USER_MAX_OPTIONS);
         chain->option_count++)
        TRY(user_option_parse(json_string_value(json_array_get(options, chain->option_count)),
                              &chain->options[chain->option_count], err));
    return workspace_enter(chain->folder, request, err);
}

static void add_remedy(const json_t *request, struct error *err)
{
    const char *remedy = messages_remedy(err->message);
    if (remedy)
        error_add(err, remedy);
    else if (*err->message == '/' && json_object_size(json_member(request, "defines")) > 0)
        error_add(err, "that header may use a name that is among the job's 'defines'");
}

json_t *build_program(const char *toolkit, const char *folder, json_t *request,
                      struct translation *result)
{
    bool is_ptx = json_member(request, "ptx");
    struct builder builder = {.chain = {.toolkit = toolkit, .folder = folder},
                              .text =
                                  text_skip_mark(json_text_at(request, is_ptx ? "ptx" : "source")),
                              .kernel = json_string_value(json_member(request, "kernel")),
                              .constants = json_member(request, "constants"),
                              .result = result};
    struct error err;
    enum status status = prepare(&builder, request, &err);
    if (status == WQ_OK)
        status = build(&builder, is_ptx, &err);
    if (status == WQ_OK)
        status = unmanage_variables(&builder.chain, result, &err);
    if (status == WQ_COMPILE_ERROR)
        add_remedy(request, &err);
    if (status == WQ_OK && result->cubin_bytes > MAX_CODE_BYTES)
        status = FAIL(&err, WQ_COMPILE_ERROR,
                      "the compiled code has %zu bytes, and at most %d are allowed; pass large "
                      "tables as inputs",
                      result->cubin_bytes, MAX_CODE_BYTES);

    json_t *reply = builder.program;
    if (status != WQ_OK) {
        json_decref(reply);
        reply = json_pack("{s:o}", "error", error_to_json(&err));
        result->cubin_bytes = 0;
    }
    char *log = messages_for_user(result->log ? result->log : "");
    /* A message about a line of the code will not change. One about the machine may. */
    bool repeatable = status == WQ_OK || builder.final || strstr(err.message, "): error");
    json_object_update_new(reply,
                           json_pack("{s:o, s:s?, s:b}", "log", json_lossy_string(log), "compiler",
                                     builder.compiler, "repeatable", repeatable));
    free(log);
    return reply;
}
