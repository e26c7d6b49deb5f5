#include "client/download.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/id.h"
#include "proto/names.h"

static const char *const formats[] = {"npy", "json", "csv", "png", NULL};

bool download_is_printed(const char *path)
{
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

static enum status format_by_name(const char *path, const char **format, struct error *err)
{
    const char *ending = strrchr(path, '.');
    if (!ending || strchr(ending, '/'))
        return WQ_OK;
    for (const char *const *known = formats; *known; known++)
        *format = strcasecmp(ending + 1, *known) == 0 ? *known : *format;
    if (!*format)
        return FAIL(err, WQ_INVALID,
                    "warpq writes no %.20s files; end the name in .npy, .json, .csv or .png, or "
                    "give --format",
                    ending);
    return WQ_OK;
}

enum status download_choose_format(const struct download_options *options, const char *path,
                                   const char **format, struct error *err)
{
    int index = 0;
    *format = options->format;
    TRY(*format ? names_pick(formats, "format", *format, &index, err)
                : format_by_name(path, format, err));
    if (!*format)
        *format = options->top ? "csv" : "npy";
    bool is_text = strcmp(*format, "json") == 0 || strcmp(*format, "csv") == 0;
    if (!is_text && options->top)
        return FAIL(err, WQ_INVALID, "--top gives csv or json, not %s", *format);
    if (!is_text && download_is_printed(path) && isatty(STDOUT_FILENO))
        return FAIL(err, WQ_INVALID, "%s is no text for a terminal; give -o FILE or --format csv",
                    *format);
    return WQ_OK;
}

static enum status make_folders(char *path, struct error *err)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(path, 0777) != 0 && errno != EEXIST)
            return FAIL(err, WQ_INVALID, "cannot make the folder %.200s: %s", path,
                        strerror(errno));
        *slash = '/';
    }
    if (access(dirname(path), W_OK | X_OK) != 0)
        return FAIL(err, WQ_INVALID, "cannot write in %.200s: %s", path, strerror(errno));
    return WQ_OK;
}

/* Such as /dev/null or a pipe, which must not be replaced. */
static bool is_special(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 && !S_ISREG(facts.st_mode);
}

enum status download_prepare(const char *path, struct error *err)
{
    struct stat facts;
    if (!*path)
        return FAIL(err, WQ_INVALID, "the name of the file to write is empty");
    if (download_is_printed(path))
        return WQ_OK;
    bool exists = stat(path, &facts) == 0;
    if (exists && (S_ISDIR(facts.st_mode) || access(path, W_OK) != 0))
        return FAIL(err, WQ_INVALID, "cannot write %.200s: %s", path,
                    strerror(S_ISDIR(facts.st_mode) ? EISDIR : errno));
    if (is_special(path))
        return WQ_OK;
    char *copy = text_duplicate(path);
    enum status status = make_folders(copy, err);
    free(copy);
    return status;
}

static enum status fetch(struct api *api, struct call call, const char *path, const char *mode,
                         struct error *err)
{
    call.sink = fopen(path, mode);
    if (!call.sink)
        return FAIL_ERRNO(err, "write %.200s", call.title);
    enum status status = api_call(api, call, err);
    if (fclose(call.sink) != 0 && status == WQ_OK)
        status = FAIL_ERRNO(err, "write %.200s", call.title);
    return status;
}

/* A link goes on pointing to the file, and the file keeps its permissions. */
static enum status fetch_and_replace(struct api *api, struct call call, const char *given,
                                     struct error *err)
{
    char *resolved = realpath(given, NULL);
    const char *path = resolved ? resolved : given;
    const char *slash = strrchr(path, '/');
    char id[ID_SIZE];
    id_generate(id);
    char *draft = text_format("%.*s.warpq-%s", slash ? (int)(slash + 1 - path) : 0, path, id);
    call.may_empty_sink = true;
    enum status status = fetch(api, call, draft, "wxe", err);
    struct stat before;
    if (status == WQ_OK && stat(path, &before) == 0)
        chmod(draft, before.st_mode & 0777);
    if (status == WQ_OK && rename(draft, path) != 0)
        status = FAIL_ERRNO(err, "write %.200s", given);
    if (status != WQ_OK)
        unlink(draft);
    free(draft);
    free(resolved);
    return status;
}

static enum status deliver(struct api *api, const char *target, const char *path, struct error *err)
{
    TRY(download_prepare(path, err));
    struct call call = {.target = target, .title = path};
    if (!download_is_printed(path))
        return is_special(path) ? fetch(api, call, path, "we", err)
                                : fetch_and_replace(api, call, path, err);
    call.sink = stdout;
    call.title = "the standard output";
    TRY(api_call(api, call, err));
    return fflush(stdout) == 0 ? WQ_OK : FAIL_ERRNO(err, "write %s", call.title);
}

enum status download_to(struct api *api, char *target, const char *path, struct error *err)
{
    enum status status = deliver(api, target, path, err);
    free(target);
    return status;
}

enum status download_array(struct api *api, char *target, const struct download_options *options,
                           const char *path, struct error *err)
{
    const char *format = NULL;
    if (download_choose_format(options, path, &format, err) != WQ_OK) {
        free(target);
        return error_status(err);
    }
    target_add(&target, "format", format);
    target_add(&target, "top", options->top);
    return download_to(api, target, path, err);
}

enum status download_pick_output(const json_t *job, const char *wanted, const char **name,
                                 struct error *err)
{
    json_t *outputs = json_member(job, "outputs");
    size_t count = json_object_size(outputs);
    if (count == 0)
        return FAIL(err, WQ_INVALID, "job %s kept no output", json_text_at(job, "id"));
    const char **names = alloc_zeroed(count + 1, sizeof *names);
    void *at = json_object_iter(outputs);
    for (size_t i = 0; i < count; i++, at = json_object_iter_next(outputs, at))
        names[i] = json_object_iter_key(at);
    int index = 0;
    enum status status = WQ_OK;
    if (wanted)
        status = names_pick(names, "output", wanted, &index, err);
    else if (count > 1)
        status = FAIL(err, WQ_INVALID, "job %s has %zu outputs; name one, such as --pick %s",
                      json_text_at(job, "id"), count, names[0]);
    *name = status == WQ_OK ? names[index] : NULL;
    free(names);
    return status;
}
