#include "worker/guest/program.h"

#include <stdlib.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "proto/json.h"
#include "worker/comm/rank_link.h"
#include "worker/compile/program_cache.h"

static enum status choose_arch(struct program *program, const struct user_kernel *user,
                               const struct device *device, char name[16], struct error *err)
{
    const struct gpu_info *gpu = &device->gpu;
    if (!user->arch && device->backend == BACKEND_CUDA) {
        snprintf(name, 16, "sm_%d%d", gpu->major, gpu->minor);
        program->arch = arch_of(gpu->major, gpu->minor);
        return WQ_OK;
    }
    text_copy(name, 16, user->arch ? user->arch : "sm_90");
    return arch_find(name, &program->arch, err);
}

static json_t *defines_as_text(json_t *defines)
{
    json_t *texts = json_object();
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (defines, name, value) {
        char *spelt = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);
        json_object_set_new(texts, name, spelt ? json_string(spelt) : json_incref(value));
        free(spelt);
    }
    return texts;
}

/* Nothing of the launch is in it, so that jobs which differ only in that share a compilation. */
static json_t *request_for(const struct user_kernel *user, const char *arch)
{
    json_t *constants = json_array();
    const char *symbol = NULL;
    json_t *input = NULL;
    json_object_foreach (user->constants, symbol, input)
        json_array_append_new(constants, json_string(symbol));
    return json_pack("{s:s, s:s*, s:o, s:O*, s:o, s:s*, s:s*, s:O*}", "arch", arch, "kernel",
                     user->kernel, "defines", defines_as_text(user->defines), "options",
                     user->options, "constants", constants, "source", user->source, "ptx",
                     user->ptx, "headers", user->headers);
}

/* The guest keeps what it was told, since asking the rank again is a tenth of a small job's time.
 */
static enum status ask(json_t *request, const char *request_text, const char *attempt,
                       struct message *answer, bool *cached, struct error *err)
{
    static struct program_cache cache;
    const struct message *known = program_cache_find(&cache, request_text);
    *cached = known != NULL;
    if (known) {
        *answer = message_copy(known);
        return WQ_OK;
    }
    json_t *question = message_head("compile", attempt);
    json_object_set(question, "request", request);
    TRY(rank_link_send(question, NULL, 0, err));
    TRY(rank_link_await(attempt, answer, err));
    *cached = json_is_true(json_member(answer->head, "cached"));
    program_cache_add(&cache, request_text, answer);
    return WQ_OK;
}

enum status program_fetch(struct program *program, const struct user_kernel *user,
                          const struct device *device, const char *attempt, json_t *info,
                          struct error *err)
{
    char arch[16];
    TRY(choose_arch(program, user, device, arch, err));
    uint64_t start_ns = clock_steady_ns();
    json_t *request = request_for(user, arch);
    char *request_text = json_take_text(json_incref(request));
    bool cached = false;
    enum status status = ask(request, request_text, attempt, &program->answer, &cached, err);
    free(request_text);
    json_decref(request);
    TRY(status);

    const json_t *about = program->about = json_member(program->answer.head, "program");
    json_object_set_new(info, "compile",
                        json_pack("{s:O?, s:s, s:b, s:f}", "compiler",
                                  json_member(about, "compiler"), "arch", arch, "cached", cached,
                                  "seconds", 1e-9 * (double)(clock_steady_ns() - start_ns)));
    fputs(json_text_at(about, "log"), stdout);
    fflush(stdout);
    if (json_member(about, "error")) {
        error_from_json(json_member(about, "error"), err);
        return error_status(err);
    }
    if (json_member(about, "chosen"))
        program->kernel =
            json_array_get(json_member(about, "kernels"), (size_t)json_integer_at(about, "chosen"));
    return WQ_OK;
}

uint64_t program_extents(const json_t *kernel, const char *key, uint64_t extents[3])
{
    for (size_t d = 0; d < 3; d++)
        extents[d] = (uint64_t)json_integer_value(json_array_get(json_member(kernel, key), d));
    return extents_product(extents);
}

struct compiled_facts program_facts(const json_t *kernel)
{
    return (struct compiled_facts){.name = json_text_at(kernel, "name"),
                                   .local_bytes = (int)json_integer_at(kernel, "local_bytes"),
                                   .spill_bytes = (int)json_integer_at(kernel, "spill_bytes"),
                                   .load_bytes = (int)json_integer_at(kernel, "load_bytes"),
                                   .store_bytes = (int)json_integer_at(kernel, "store_bytes")};
}

struct demand program_demand(const json_t *kernel, const struct user_kernel *user, uint64_t threads)
{
    return (struct demand){
        (int)min_u64(threads, 1 << 20), (int)json_integer_at(kernel, "registers"),
        (int)min_u64((uint64_t)(json_integer_at(kernel, "shared_bytes") + user->shared_bytes),
                     1 << 30)};
}

static json_t *describe_kernel(const struct program *program, const json_t *kernel,
                               const struct user_kernel *user)
{
    uint64_t threads = extents_product(user->block);
    uint64_t bound = program_extents(kernel, "max_block", (uint64_t[3]){0});
    if (!user->given.block && bound > 0)
        threads = min_u64(threads, bound);
    struct compiled_facts facts = program_facts(kernel);
    struct kernel_figures figures = {.arch = program->arch,
                                     .demand = program_demand(kernel, user, max_u64(threads, 1)),
                                     .compiled = &facts};
    json_t *types = json_array();
    const json_t *params = json_member(kernel, "params");
    for (size_t i = 0; i < json_array_size(params); i++)
        json_array_append_new(types,
                              json_pack("O?", json_member(json_array_get(params, i), "type")));
    return json_pack(
        "{s:s, s:s, s:o, s:i, s:i, s:i, s:i, s:i, s:o?, s:o}", "name", facts.name, "symbol",
        json_text_at(kernel, "symbol"), "params", types, "registers", figures.demand.registers,
        "shared_bytes", figures.demand.shared_bytes, "local_bytes", facts.local_bytes,
        "spill_bytes", facts.spill_bytes, "threads", figures.demand.threads, "occupancy",
        program->arch ? occupancy_to_json(arch_occupancy(program->arch, figures.demand)) : NULL,
        "advice", advice_for_kernel(&figures));
}

json_t *program_list_kernels(const struct program *program, const struct user_kernel *user)
{
    json_t *list = json_array();
    const json_t *kernels = json_member(program->about, "kernels");
    for (size_t i = 0; i < json_array_size(kernels); i++)
        json_array_append_new(list, describe_kernel(program, json_array_get(kernels, i), user));
    return list;
}
