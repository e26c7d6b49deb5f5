/* NVRTC, in this process. It is the quick way, but takes no host code. */
#include <cuda.h>
#include <nvrtc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/base.h"
#include "worker/compile/stand_ins.h"
#include "worker/compile/translate.h"

/* Or NVRTC would start the driver, to keep users' code in a cache under the worker's home. */
#if CUDA_VERSION >= 12090
#define NO_CACHE "--no-cache",
#else
#define NO_CACHE
#endif

void nvrtc_warm_up(void)
{
    const char *flags[] = {NO_CACHE "--gpu-architecture=sm_80"};
    nvrtcProgram program = NULL;
    if (nvrtcCreateProgram(&program, "__global__ void k(float *x) { *x += 1; }", NULL, 0, NULL,
                           NULL) != NVRTC_SUCCESS)
        return;
    nvrtcCompileProgram(program, (int)COUNT_OF(flags), flags);
    nvrtcDestroyProgram(&program);
}

static nvrtcResult create(const char *text, nvrtcProgram *program)
{
    const char *names[STAND_INS_MAX];
    const char *texts[STAND_INS_MAX];
    int count = 0;
    for (const struct stand_in *header = stand_ins; header->name; header++) {
        if (access(header->name, F_OK) == 0)
            continue; /* The job has its own. */
        names[count] = header->name;
        texts[count++] = header->text;
    }
    return nvrtcCreateProgram(program, text, USER_SOURCE_FILE, count, texts, names);
}

static nvrtcResult compile(const struct toolchain *chain, nvrtcProgram program, const char *more)
{
    char *made[] = {text_format("--gpu-architecture=%s", chain->arch),
                    text_format("-I%s/" WARPQ_TOOLKIT_INCLUDE, chain->toolkit),
                    text_format("-I%s/" WARPQ_TOOLKIT_INCLUDE "/cccl", chain->toolkit)};
    const char *flags[16 + USER_MAX_OPTIONS] = {made[0],
                                                "-I.",
                                                made[1],
                                                made[2],
                                                NO_CACHE "--ptxas-options=-v",
                                                ("--pre-include=" STAND_IN_PRELUDE),
                                                ("--pre-include=" WORKSPACE_DEFINES),
                                                "--pre-include=assert.h",
                                                more};
    int count = 0;
    while (flags[count])
        count++;
    for (size_t i = 0; i < chain->option_count; i++)
        if (chain->options[i].tools & TOOL_NVRTC)
            flags[count++] = chain->options[i].text;
    nvrtcResult result = nvrtcCompileProgram(program, count, flags);
    for (size_t i = 0; i < COUNT_OF(made); i++)
        free(made[i]);
    return result;
}

static char *fetch(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, size_t *),
                   nvrtcResult (*get)(nvrtcProgram, char *), size_t *size)
{
    *size = 0;
    get_size(program, size);
    char *bytes = alloc_zeroed(*size + 1, 1);
    get(program, bytes);
    return bytes;
}

/* `more` is one more flag, or NULL. */
static nvrtcResult translate(const struct toolchain *chain, const char *text, const char *more,
                             struct translation *result)
{
    nvrtcProgram program = NULL;
    nvrtcResult outcome = create(text, &program);
    if (outcome == NVRTC_SUCCESS)
        outcome = compile(chain, program, more);
    size_t size = 0;
    result->log = fetch(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog, &size);
    if (outcome == NVRTC_SUCCESS) {
        result->ptx = fetch(program, nvrtcGetPTXSize, nvrtcGetPTX, &size);
        result->cubin = fetch(program, nvrtcGetCUBINSize, nvrtcGetCUBIN, &result->cubin_bytes);
    }
    nvrtcDestroyProgram(&program);
    return outcome;
}

/* Cooperative groups' header spends a second on libcu++, which it can be told to do without. Code
 * that turns out to need that is compiled again. Check with `tests/bench/run turnaround`. */
enum status nvrtc_translate(const struct toolchain *chain, const char *text,
                            struct translation *result, struct error *err)
{
    if (strstr(text, "cooperative_groups") && !strstr(text, "cuda::") &&
        translate(chain, text, "-D_CG_LIMIT_INCLUDED_DEPENDENCIES", result) == NVRTC_SUCCESS)
        return WQ_OK;
    translation_release(result);
    nvrtcResult outcome = translate(chain, text, NULL, result);
    return outcome == NVRTC_SUCCESS
               ? WQ_OK
               : FAIL(err, WQ_COMPILE_ERROR, "NVRTC failed with %s", nvrtcGetErrorString(outcome));
}
