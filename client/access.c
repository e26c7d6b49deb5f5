#include "client/access.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/json.h"
#include "proto/state.h"

#define BLANKS " \t\r\n"

/* What was pasted or read from a file often brings a line's end along. */
static char *trimmed(const char *text, const char *unwanted_at_end)
{
    text += strspn(text, BLANKS);
    size_t length = strlen(text);
    while (length > 0 && strchr(unwanted_at_end, text[length - 1]))
        length--;
    return text_format("%.*s", (int)length, text);
}

static enum status set_token(struct access *access, const char *token, struct error *err)
{
    free(access->token);
    access->token = trimmed(token, BLANKS);
    for (const char *at = access->token; *at; at++)
        if (!isgraph((unsigned char)*at))
            return FAIL(err, WQ_UNAUTHORIZED,
                        "the token has a blank or an odd character at byte %td",
                        at - access->token + 1);
    return WQ_OK;
}

static enum status access_set(struct access *access, const char *url, const char *token,
                              struct error *err)
{
    free(access->url);
    access->url = trimmed(url, BLANKS "/");
    return set_token(access, token, err);
}

static enum status read_file(struct access *access, const char *path, struct error *err)
{
    json_error_t problem;
    json_t *file = json_load_file(path, 0, &problem);
    if (!file) {
        bool may_appear = faccessat(AT_FDCWD, path, F_OK, 0) != 0 && errno == ENOENT;
        return FAIL(err, may_appear ? WQ_UNAVAILABLE : WQ_INTERNAL,
                    "cannot read %.200s (%s); start the daemon with `warpq up`, or pass its "
                    "--state, or set WARPQ_URL and WARPQ_TOKEN",
                    path, may_appear ? strerror(ENOENT) : problem.text);
    }
    enum status status =
        access_set(access, json_text_at(file, "url"), json_text_at(file, "token"), err);
    json_decref(file);
    return status;
}

enum status access_from_state(struct access *access, const char *state, struct error *err)
{
    char *folder = state_folder(state);
    char *path = text_format("%s/" STATE_CLIENT_FILE, folder);
    enum status status = read_file(access, path, err);
    free(path);
    free(folder);
    return status;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

bool access_is_in_environment(void)
{
    return *variable("WARPQ_URL");
}

enum status access_find(struct access *access, const char *state, struct error *err)
{
    const char *token = variable("WARPQ_TOKEN");
    if (!state && access_is_in_environment())
        return access_set(access, variable("WARPQ_URL"), token, err);
    TRY(access_from_state(access, state, err));
    return state || !*token ? WQ_OK : set_token(access, token, err);
}

void access_release(struct access *access)
{
    free(access->url);
    free(access->token);
    *access = (struct access){0};
}
