#include "worker/rank/sight.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/folder_mark.h"
#include "proto/json.h"
#include "proto/state.h"

/* Where this host would see it. The caller frees it. */
static char *folder_of(const struct worker_options *options, const json_t *access)
{
    return options->access && !options->state ? text_duplicate(json_text_at(access, "folder"))
                                              : state_folder(options->state);
}

/* A folder that is mounted read-only, or is another user's, is of no use. */
static json_t *read_mark(const char *folder)
{
    char *incoming = text_format("%s/" STATE_INCOMING, folder);
    char *lock = text_format("%s/" STATE_LOCK_FILE, folder);
    int fd = access(incoming, W_OK) == 0 ? open(lock, O_RDONLY | O_CLOEXEC) : -1;
    free(incoming);
    free(lock);
    if (fd < 0)
        return NULL;
    char mark[ID_SIZE] = "";
    bool found = folder_mark_read(fd, mark);
    close(fd);
    return found ? json_string(mark) : NULL;
}

void sight_describe(const struct worker_options *options, const json_t *access, json_t *identity)
{
    char *folder = folder_of(options, access);
    json_t *mark = options->remote_data ? NULL : read_mark(folder);
    json_object_set_new(identity, "folder_mark", mark ? mark : json_null());
    free(folder);
}

void sight_direct(const struct worker_options *options, const json_t *access, json_t *head)
{
    if (json_member(head, "capability")) {
        const char *host = json_text_at(access, "host");
        bool is_ipv6 = strchr(host, ':');
        json_object_set_new(head, "url",
                            json_sprintf("http://%s%s%s:%d/attempts/%s", is_ipv6 ? "[" : "", host,
                                         is_ipv6 ? "]" : "", (int)json_integer_at(access, "port"),
                                         json_text_at(head, "attempt")));
        return;
    }
    char *folder = folder_of(options, access);
    json_object_set_new(head, "folder", json_string(folder));
    free(folder);
}
