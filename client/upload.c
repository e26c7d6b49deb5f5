#include "client/upload.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/terminal.h"

/* Opened anew, a file has a known size and can be sent again. But it would start over, and a socket
 * or another user's pipe does not open at all. */
static bool can_reopen_input(void)
{
    return lseek(STDIN_FILENO, 0, SEEK_CUR) == 0 && access("/dev/stdin", R_OK) == 0;
}

enum status upload_check_file(const char *given, struct part *part, struct error *err)
{
    bool is_input = strcmp(given, "-") == 0;
    part->is_stream = is_input && !can_reopen_input();
    part->path = is_input && !part->is_stream ? "/dev/stdin" : given;
    if (part->is_stream)
        return WQ_OK;
    struct stat facts;
    if (stat(part->path, &facts) != 0 || access(part->path, R_OK) != 0)
        return FAIL(err, WQ_INVALID, "cannot read %.200s: %s", given, strerror(errno));
    if (S_ISDIR(facts.st_mode))
        return FAIL(err, WQ_INVALID, "%.200s is a folder; for the files in it, add /*", given);
    part->is_stream = !S_ISREG(facts.st_mode);
    return WQ_OK;
}

enum status upload_file(struct api *api, const char *given, const char *target, struct error *err)
{
    struct part file = {.name = "file"};
    TRY(upload_check_file(given, &file, err));
    struct call call = {"POST", target, .parts = &file, .part_count = 1, .title = given};
    enum status status = api_call(api, call, err);
    if (api_was_refused(status)) {
        struct error cause = *err;
        return FAIL(err, status, "%.100s: %.400s", given, cause.message);
    }
    const json_t *warnings = json_member(api->reply, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        terminal_note("%s: warning: %s", given, json_string_value(json_array_get(warnings, i)));
    return status;
}
