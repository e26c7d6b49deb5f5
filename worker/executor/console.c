#include "worker/executor/console.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/file.h"
#include "proto/json.h"
#include "worker/options.h"

/* Writes beyond this fail. It is well above the log's limit, as one may be refused whole. */
#define FILE_BYTES MIB(32)

enum status console_shut_out(struct error *err)
{
    int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (null < 0)
        return FAIL_ERRNO(err, "open /dev/null");
    dup2(null, STDOUT_FILENO);
    dup2(null, STDERR_FILENO);
    close(null);
    return WQ_OK;
}

enum status console_open(struct console *console, struct error *err)
{
    int file = memfd_create("console", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0)
        return FAIL_ERRNO(err, "make a file for the job's log");
    *console = (struct console){.open = true, .file = file};
    for (int i = 0; i < 2; i++) {
        console->saved[i] = fcntl(STDOUT_FILENO + i, F_DUPFD_CLOEXEC, 0);
        dup2(file, STDOUT_FILENO + i);
    }
    if (ftruncate(file, FILE_BYTES) != 0 || fcntl(file, F_ADD_SEALS, F_SEAL_GROW) != 0)
        return FAIL_ERRNO(err, "limit the job's log");
    return WQ_OK;
}

json_t *console_text(const struct console *console)
{
    if (!console->open)
        return NULL;
    fflush(stdout);
    uint64_t written = (uint64_t)lseek(console->file, 0, SEEK_CUR);
    size_t size = min_u64(written, LOG_MAX_BYTES);
    char *bytes = alloc_zeroed(size + 1, 1);
    struct error err;
    file_read_at(console->file, bytes, size, 0, &err);
    for (char *nul = memchr(bytes, 0, size); nul;
         nul = memchr(nul, 0, size - (size_t)(nul - bytes)))
        *nul = '?';
    const char *last_line_end = written > size ? strrchr(bytes, '\n') : NULL;
    char *text =
        text_format("%.*s%s", (int)(last_line_end ? (size_t)(last_line_end - bytes) : size), bytes,
                    written > size ? "\n[the rest is cut: a log holds 128 KiB]\n" : "");
    json_t *string = json_lossy_string(text);
    free(text);
    free(bytes);
    return string;
}

void console_close(struct console *console)
{
    if (!console->open)
        return;
    fflush(stdout);
    clearerr(stdout);
    for (int i = 0; i < 2; i++) {
        dup2(console->saved[i], STDOUT_FILENO + i);
        close(console->saved[i]);
    }
    close(console->file);
    console->open = false;
}
