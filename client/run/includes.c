#include "client/run/includes.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "client/run/value.h"
#include "proto/base.h"

/* It also ends a chain of names that grow through a link to their own folder. */
enum { MAX_HEADERS = 256 };

struct search {
    const char *source_path;
    json_t *headers;
};

static enum status scan(const struct search *search, const char *includer, const char *text,
                        struct error *err);

static int folder_length(const char *path)
{
    return strrchr(path, '/') ? (int)(strrchr(path, '/') + 1 - path) : 0;
}

/* Takes "." and ".." out of a relative path. False if it leaves its folder. */
static bool simplify(char *name)
{
    char *to = name;
    for (const char *from = name; *from; from += strspn(from, "/")) {
        size_t length = strcspn(from, "/");
        if (length == 2 && strncmp(from, "..", 2) == 0) {
            if (to == name)
                return false;
            for (to--; to > name && to[-1] != '/';)
                to--;
        } else if (length != 1 || *from != '.') {
            size_t with_slash = length + (from[length] == '/');
            to = (char *)memmove(to, from, with_slash) + with_slash;
        }
        from += length;
    }
    *to = '\0';
    return true;
}

static enum status take(const struct search *search, char *name, bool *found, struct error *err)
{
    if (*name == '/' || !simplify(name))
        return WQ_OK;
    char path[PATH_MAX];
    struct stat facts;
    int length = snprintf(path, sizeof path, "%.*s%s", folder_length(search->source_path),
                          search->source_path, name);
    *found = json_object_get(search->headers, name) != NULL;
    if (*found || length >= PATH_MAX || stat(path, &facts) != 0 || !S_ISREG(facts.st_mode))
        return WQ_OK;
    *found = true;
    if (json_object_size(search->headers) >= MAX_HEADERS)
        return FAIL(err, WQ_INVALID, "%.200s includes more than %d headers", search->source_path,
                    MAX_HEADERS);
    json_t *text = NULL;
    TRY(value_load_text(path, &text, err));
    json_object_set(search->headers, name, text);
    enum status status = scan(search, name, json_string_value(text), err);
    json_decref(text);
    return status;
}

/* As a compiler does, it looks beside the includer first. */
static enum status follow(const struct search *search, const char *includer, char *written,
                          struct error *err)
{
    bool found = false;
    char *beside = text_format("%.*s%s", folder_length(includer), includer, written);
    enum status status = *written == '/' ? WQ_OK : take(search, beside, &found, err);
    free(beside);
    TRY(status);
    return found ? WQ_OK : take(search, written, &found, err);
}

static enum status scan(const struct search *search, const char *includer, const char *text,
                        struct error *err)
{
    for (const char *line = text; *line; line += strspn(line, "\r\n")) {
        size_t length = strcspn(line, "\r\n");
        char start[512];
        char written[256];
        snprintf(start, sizeof start, "%.*s", (int)length, line);
        if (sscanf(start, " # include \"%255[^\"]", written) == 1)
            TRY(follow(search, includer, written, err));
        line += length;
    }
    return WQ_OK;
}

enum status includes_gather(const char *source_path, const char *source, json_t *headers,
                            struct error *err)
{
    return scan(&(struct search){source_path, headers}, "", source, err);
}
