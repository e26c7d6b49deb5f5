#include "worker/compile/workspace.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/file.h"
#include "proto/json.h"

enum status workspace_make(char **folder, struct error *err)
{
    const char *temporary = getenv("TMPDIR");
    *folder = text_format("%s/warpq-compile-XXXXXX",
                          temporary && *temporary == '/' ? temporary : P_tmpdir);
    if (mkdtemp(*folder))
        return WQ_OK;
    enum status status = FAIL_ERRNO(err, "make the compiler's folder %s", *folder);
    **folder = '\0';
    return status;
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    (void)about, (void)kind, (void)place;
    remove(path);
    return 0;
}

void workspace_remove(char *folder)
{
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(folder);
}

enum status workspace_write(const char *path, const char *text, struct error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return FAIL_ERRNO(err, "write %s for the compiler", path);
    enum status status = file_write_at(fd, text, strlen(text), 0, err);
    close(fd);
    return status;
}

char *workspace_read(const char *path, size_t *size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat about;
    *size = fd >= 0 && fstat(fd, &about) == 0 ? (size_t)about.st_size : 0;
    char *bytes = alloc_zeroed(*size + 1, 1);
    struct error err;
    if (file_read_at(fd, bytes, *size, 0, &err) != WQ_OK)
        *size = 0;
    if (fd >= 0)
        close(fd);
    return bytes;
}

static enum status write_header(const char *name, const char *text, struct error *err)
{
    const char *slash = strrchr(name, '/');
    if (slash) {
        char *parent = text_format("%.*s", (int)(slash - name), name);
        folder_make(parent, err); /* If it fails, so does the write, which names the header. */
        free(parent);
    }
    enum status status = workspace_write(name, text_skip_mark(text), err);
    if (status == WQ_INTERNAL)
        status = err->status = WQ_COMPILE_ERROR; /* One header is another's folder. */
    return status;
}

static enum status write_defines(json_t *defines, struct error *err)
{
    struct text text;
    FILE *out = text_open(&text);
    const char *name = NULL;
    json_t *value = NULL;
    /* The empty line keeps a value's last backslash from swallowing the next. */
    json_object_foreach (defines, name, value)
        fprintf(out, "#define %s %s\n\n", name, json_string_value(value));
    char *lines = text_take(&text);
    enum status status = workspace_write(WORKSPACE_DEFINES, lines, err);
    free(lines);
    return status;
}

enum status workspace_enter(const char *folder, json_t *request, struct error *err)
{
    if (chdir(folder) != 0 || mkdir("job", 0700) != 0 || chdir("job") != 0)
        return FAIL_ERRNO(err, "enter the compiler's folder");
    const char *name = NULL;
    json_t *text = NULL;
    json_object_foreach (json_member(request, "headers"), name, text)
        TRY(write_header(name, json_string_value(text), err));
    return write_defines(json_member(request, "defines"), err);
}
