#include "proto/process.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <uv.h>

#include "proto/base.h"

unsigned process_prepare(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* A page that is given back costs more to get again than a small job does. */
    mallopt(M_TRIM_THRESHOLD, MIB(32));
    mallopt(M_MMAP_THRESHOLD, MIB(32));
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = min_u64(files.rlim_max, 1 << 20);
    setrlimit(RLIMIT_NOFILE, &files);
    return (unsigned)files.rlim_cur;
}

int process_cores(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

uint64_t process_memory_bytes(void)
{
    uint64_t allowed = uv_get_constrained_memory();
    return min_u64(uv_get_total_memory(), allowed ? allowed : UINT64_MAX);
}

enum status process_start_thread(void *(*serve)(void *), void *argument, struct error *err)
{
    pthread_t thread = 0;
    errno = pthread_create(&thread, NULL, serve, argument);
    if (errno)
        return FAIL_ERRNO(err, "start a thread");
    pthread_detach(thread);
    return WQ_OK;
}

char *process_describe_end(int wait_status)
{
    if (WIFSIGNALED(wait_status))
        return text_format("signal %d (%s)", WTERMSIG(wait_status),
                           strsignal(WTERMSIG(wait_status)));
    return text_format("exit code %d", WEXITSTATUS(wait_status));
}
