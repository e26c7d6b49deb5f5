#include "server/http/dashboard.h"

#include <string.h>

#include "server/http/reply.h"
#include "server/web/files.h"

static const char *const headers[][2] = {
    /* Pictures need the token, so they are fetched by script and shown as blobs. With Trusted Types
     * and no policy, the browser refuses to parse any string as markup. */
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
     "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'; trusted-types 'none'"},
    {"Referrer-Policy", "same-origin"},
    /* Else an upgrade could leave a browser with the modules of two releases. */
    {MHD_HTTP_HEADER_CACHE_CONTROL, "no-cache"},
};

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
    reply_constant(request, text, media_type);
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        MHD_add_response_header(request->response, headers[i][0], headers[i][1]);
    return WQ_OK;
}
