#include "server/http/dashboard.h"

#include <stdlib.h>
#include <string.h>

#include "server/web/files.h"

static const char *media_type_of(const char *name)
{
    static const char *const types[][2] = {
        {".html", "text/html; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".svg", "image/svg+xml"},
    };
    const char *ending = strrchr(name, '.');
    for (size_t i = 0; ending && i < COUNT_OF(types); i++)
        if (strcmp(ending, types[i][0]) == 0)
            return types[i][1];
    return NULL;
}

enum status dashboard_serve(struct request *request, struct error *err)
{
    const char *name = request->words[0] ? request->words[0] : "index.html";
    const char *text = web_file_text("static", name);
    const char *media_type = media_type_of(name);
    if (!text || !media_type)
        return FAIL(err, WQ_NOT_FOUND, "the dashboard has no file %.100s", name);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_PERSISTENT);
    if (!response)
        abort();
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, media_type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    request_respond(request, MHD_HTTP_OK, response);
    return WQ_OK;
}
