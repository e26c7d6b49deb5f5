#include "worker/compile/confine.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proto/base.h"

#define MAX_FILE_BYTES MIB(256)

#define READ (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define RUN (READ | LANDLOCK_ACCESS_FS_EXECUTE)
#define WRITE                                                                                      \
    (READ | LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REMOVE_FILE |                       \
     LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_DIR)
#define FOR_FILES                                                                                  \
    (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_EXECUTE)
#define EVERYTHING                                                                                 \
    ((LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1) /* That Landlock's first version knows. */

bool confine_is_possible(void)
{
    return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) >= 1;
}

/* What is not there needs no rule, and a rule that fails only forbids more. */
static void allow(int ruleset, const char *folder, const char *below, uint64_t access)
{
    char *path = text_format("%s%s", folder, below);
    struct landlock_path_beneath_attr rule = {access, open(path, O_PATH | O_CLOEXEC)};
    free(path);
    struct stat about;
    if (rule.parent_fd < 0)
        return;
    if (fstat(rule.parent_fd, &about) != 0 || !S_ISDIR(about.st_mode))
        rule.allowed_access &= FOR_FILES;
    syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
    close(rule.parent_fd);
}

/* `below` is relative to the folder where `file` really is. */
static void allow_beside(int ruleset, const char *file, const char *below, uint64_t access)
{
    char *folder = realpath(file, NULL);
    if (!folder)
        return;
    *strrchr(folder, '/') = '\0';
    allow(ruleset, folder, below, access);
    free(folder);
}

static void allow_headers(int ruleset, const char *toolkit)
{
    allow(ruleset, toolkit, "/" WARPQ_TOOLKIT_INCLUDE, READ);
    allow(ruleset, "/usr/include", "", READ);
    allow(ruleset, "/usr/local/include", "", READ);
    allow_beside(ruleset, WARPQ_HOST_COMPILER, "/../include", READ);
}

/* nvcc runs its parts and the host's preprocessor through a shell. */
static void allow_programs(int ruleset, const char *toolkit)
{
    static const char *const parts[] = {"/bin", "/nvvm", "/lib", "/lib64"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        allow(ruleset, toolkit, parts[i], RUN);
    allow(ruleset, WARPQ_HOST_COMPILER, "", RUN);
    allow_beside(ruleset, WARPQ_HOST_COMPILER, "/../lib/gcc", RUN);
    allow_beside(ruleset, WARPQ_HOST_COMPILER, "/../libexec/gcc", RUN);
    allow(ruleset, "/bin/sh", "", RUN);
    allow(ruleset, "/etc/ld.so.cache", "", READ);
    allow(ruleset, "/dev/null", "", WRITE);

    /* The system's libraries lie beside the dynamic loader. */
    Dl_info loader;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (dladdr((void *)getauxval(AT_BASE), &loader))
        allow_beside(ruleset, loader.dli_fname, "", RUN);
}

static enum status confine_files(const char *toolkit, const char *folder, struct error *err)
{
    struct landlock_ruleset_attr handled = {.handled_access_fs = EVERYTHING};
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (ruleset < 0)
        return FAIL_ERRNO(err, "confine the compiler");
    allow(ruleset, folder, "", WRITE);
    allow_headers(ruleset, toolkit);
    allow_programs(ruleset, toolkit);
    bool done = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                syscall(SYS_landlock_restrict_self, ruleset, 0) == 0;
    enum status status = done ? WQ_OK : FAIL_ERRNO(err, "confine the compiler");
    close(ruleset);
    return status;
}

/* A tighter limit that we were started under stays. */
static void limit(int resource, uint64_t most)
{
    struct rlimit now = {0};
    getrlimit((unsigned)resource, &now);
    now.rlim_cur = now.rlim_max = min_u64(now.rlim_max, most);
    setrlimit((unsigned)resource, &now);
}

enum status confine_self(const struct worker_options *options, const char *folder,
                         struct error *err)
{
    limit(RLIMIT_DATA, options->compile_memory_bytes);
    limit(RLIMIT_FSIZE, MAX_FILE_BYTES);
    limit(RLIMIT_CORE, 0);
    /* For a process whose supervisor was killed. The clock on the wall comes first otherwise. */
    limit(RLIMIT_CPU, 2 * (uint64_t)options->compile_seconds);
    clearenv();
    if (options->allow_unconfined && !confine_is_possible())
        return WQ_OK;
    return confine_files(options->toolkit, folder, err);
}
