#include "server/core/user.h"

#include <ctype.h>
#include <string.h>

const char *const role_names[ROLE_COUNT + 1] = {"viewer", "user", "admin"};

/* A name stands in URLs and logs, and a roster's stray blank must not make a second user. */
enum status user_check_name(const char *name, struct error *err)
{
    size_t length = strlen(name);
    if (length == 0 || length >= USER_NAME_SIZE)
        return FAIL(err, WQ_INVALID, "the user's name has %zu bytes; it may have from 1 to %d",
                    length, USER_NAME_SIZE - 1);
    if (name[0] == ' ' || name[length - 1] == ' ')
        return FAIL(err, WQ_INVALID, "the user's name '%s' starts or ends with a blank", name);
    for (const char *at = name; *at; at++)
        if (iscntrl((unsigned char)*at) || *at == '/')
            return FAIL(err, WQ_INVALID,
                        "a user's name may hold no '/' and no control character, and byte %td of "
                        "this one is 0x%02x",
                        at - name + 1, *at);
    return WQ_OK;
}
