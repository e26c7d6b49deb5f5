#include "proto/state.h"

#include <stdlib.h>

#include "proto/base.h"

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

char *state_folder(const char *given)
{
    const char *named = given ? given : setting("WARPQ_STATE");
    if (named)
        return text_duplicate(named);
    const char *base = setting("XDG_STATE_HOME");
    if (base)
        return text_format("%s/warpq", base);
    const char *home = setting("HOME");
    return text_format("%s/.local/state/warpq", home ? home : ".");
}

char *state_array_path(const char *folder, const char *id)
{
    return text_format("%s/" STATE_ARRAYS "/%s.npy", folder, id);
}

char *state_graph_path(const char *folder, const char *id)
{
    return text_format("%s/" STATE_ARRAYS "/%s.graph", folder, id);
}

char *state_incoming_path(const char *folder, const char *writer_id, size_t index)
{
    return text_format("%s/" STATE_INCOMING "/%s-%zu", folder, writer_id, index);
}

char *state_upload_path(const char *folder, const char *id, size_t index)
{
    return text_format("%s/" STATE_INCOMING "/%s-upload-%zu", folder, id, index);
}
