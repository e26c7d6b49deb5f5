/* nvcc and ptxas, as programs. Every word on their command lines is ours. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/process.h"
#include "worker/compile/translate.h"

#define LOG_FILE "../log"
#define CUBIN_FILE "../out.cubin"
#define PRELUDE_FILE "../prelude.h"

enum { MAX_WORDS = 32 + USER_MAX_OPTIONS };

bool toolchain_has(const struct toolchain *chain, const char *program)
{
    char *path = text_format("%s/bin/%s", chain->toolkit, program);
    bool found = access(path, X_OK) == 0;
    free(path);
    return found;
}

/* Returns an errno. */
static int spawn(const struct toolchain *chain, const char **words, pid_t *pid)
{
    char *path = text_format("%s/bin/%s", chain->toolkit, words[0]);
    char *temporary = text_format("TMPDIR=%s", chain->folder);
    char *environment[] = {temporary, "PATH=/usr/bin:/bin", "LC_ALL=C", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, LOG_FILE,
                                     O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    const char *name = words[0];
    words[0] = path;
    int result = posix_spawn(pid, path, &actions, NULL, (char **)words, environment);
    words[0] = name;
    posix_spawn_file_actions_destroy(&actions);
    free(temporary);
    free(path);
    return result;
}

static enum status run(const struct toolchain *chain, enum compiler_tool tool,
                       const char *const *fixed, size_t count, struct translation *result,
                       struct error *err)
{
    const char *words[MAX_WORDS] = {0};
    memcpy(words, fixed, count * sizeof *words);
    for (size_t i = 0; i < chain->option_count; i++)
        if (chain->options[i].tools & tool)
            words[count++] = chain->options[i].text;
    pid_t pid = 0;
    errno = spawn(chain, words, &pid);
    int wait_status = 0;
    if (errno || waitpid(pid, &wait_status, 0) < 0)
        return FAIL_ERRNO(err, "run %s/bin/%s on the worker", chain->toolkit, words[0]);
    size_t size = 0;
    result->log = workspace_read(LOG_FILE, &size);
    if (wait_status == 0) {
        result->cubin = workspace_read(CUBIN_FILE, &result->cubin_bytes);
        return WQ_OK;
    }
    char *how = process_describe_end(wait_status);
    error_set(err, WQ_COMPILE_ERROR, "%s ended with %s", words[0], how);
    free(how);
    return WQ_COMPILE_ERROR;
}

/* Only the device's side is compiled, so host code is parsed and no more. */
enum status nvcc_translate(const struct toolchain *chain, const char *text,
                           struct translation *result, struct error *err)
{
    TRY(workspace_write(USER_SOURCE_FILE, text, err));
    TRY(workspace_write(
        PRELUDE_FILE,
        "#include <float.h>\n#include <limits.h>\n#include <stdint.h>\n#include <stdio.h>\n", err));
    const char *const words[] = {"nvcc",
                                 USER_SOURCE_FILE,
                                 "-cubin",
                                 "-arch",
                                 chain->arch,
                                 "-o",
                                 CUBIN_FILE,
                                 "-ccbin",
                                 WARPQ_HOST_COMPILER,
                                 "-I.",
                                 "-include",
                                 PRELUDE_FILE,
                                 "-include",
                                 WORKSPACE_DEFINES,
                                 "-include",
                                 "assert.h",
                                 "--expt-relaxed-constexpr",
                                 "--extended-lambda",
                                 "-Xptxas=-v",
                                 "--keep",
                                 "--keep-dir=..",
                                 "-Wno-deprecated-gpu-targets"};
    TRY(run(chain, TOOL_NVCC, words, COUNT_OF(words), result, err));
    size_t size = 0;
    result->ptx = workspace_read("../source.ptx", &size);
    return WQ_OK;
}

enum status ptxas_translate(const struct toolchain *chain, const char *text,
                            struct translation *result, struct error *err)
{
    TRY(workspace_write("source.ptx", text, err));
    const char *const words[] = {"ptxas", "source.ptx", "-arch", chain->arch,
                                 "-o",    CUBIN_FILE,   "-v"};
    result->ptx = text_duplicate(text);
    return run(chain, TOOL_PTXAS, words, COUNT_OF(words), result, err);
}
