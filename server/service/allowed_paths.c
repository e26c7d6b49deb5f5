#include "server/service/allowed_paths.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "proto/base.h"

enum status allowed_paths_add(struct allowed_paths *allowed, const char *folder, struct error *err)
{
    struct stat found;
    char *resolved = stat(folder, &found) == 0 ? realpath(folder, NULL) : NULL;
    if (!resolved)
        return FAIL_ERRNO(err, "use --allow-path %s", folder);
    *APPEND(allowed->folders, allowed->count) = resolved;
    return S_ISDIR(found.st_mode)
               ? WQ_OK
               : FAIL(err, WQ_INVALID, "--allow-path takes a folder, and %s is none", folder);
}

static bool lies_in(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

bool allowed_paths_cover(const struct allowed_paths *allowed, const char *resolved)
{
    for (size_t i = 0; i < allowed->count; i++)
        if (lies_in(resolved, allowed->folders[i]))
            return !lies_in(resolved, allowed->state_folder);
    return false;
}

/* Whether a path that leads nowhere breaks off within the allowed folders. A broken link does not
 * count, or it would tell what exists outside them. */
static bool breaks_off_inside(const struct allowed_paths *allowed, const char *path)
{
    char *start = text_duplicate(path);
    struct stat found;
    while (start[1] && lstat(start, &found) != 0) {
        char *slash = strrchr(start, '/');
        slash[slash == start] = '\0';
    }
    char *resolved = realpath(start, NULL);
    bool inside = resolved && allowed_paths_cover(allowed, resolved);
    free(resolved);
    free(start);
    return inside;
}

enum status allowed_paths_resolve(const struct allowed_paths *allowed, const char *path,
                                  char **resolved, struct error *err)
{
    if (allowed->count == 0)
        return FAIL(err, WQ_FORBIDDEN,
                    "the daemon reads no paths, as it was started without --allow-path; upload the "
                    "file to /v1/data");
    if (*path != '/' || strlen(path) >= PATH_MAX)
        return FAIL(err, WQ_INVALID,
                    "the path '%.300s' must start with '/' and have fewer than %d bytes", path,
                    PATH_MAX);
    *resolved = realpath(path, NULL);
    int number = errno;
    if (*resolved && allowed_paths_cover(allowed, *resolved))
        return WQ_OK;
    if (!*resolved && breaks_off_inside(allowed, path))
        return FAIL(err, WQ_INVALID, "cannot find %.300s: %s", path, strerror(number));
    return FAIL(
        err, WQ_FORBIDDEN,
        "%.300s does not lead to a file under an --allow-path folder (and outside the state "
        "folder)",
        path);
}
