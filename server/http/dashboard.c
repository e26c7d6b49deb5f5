#include "server/http/dashboard.h"

#include <stdlib.h>
#include <string.h>

#include "proto/json.h"
#include "server/http/auth.h"
#include "server/http/reply.h"
#include "server/web/files.h"

static const char *const headers[][2] = {
    /* Pictures need the token, so they are fetched by script and shown as blobs. With Trusted Types
     * and no policy, the browser refuses to parse any string as markup. */
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
     "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'; trusted-types 'none'"},
    {"X-Content-Type-Options", "nosniff"},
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

/* Null unless the request's token, or the daemon's want of any, gives it a user. */
static json_t *describe_session(struct request *request)
{
    /* The request was admitted as a stranger's, and must be accounted for as one to its end. */
    const struct asker stranger = request->asker;
    struct error refusal;
    json_t *session = json_null();
    if (auth_identify(request, &refusal) == WQ_OK)
        session = json_pack("{s:o, s:s, s:b}", "user", json_lossy_string(request->asker.owner),
                            "role", role_names[request->asker.role], "needs_token",
                            !stranger.service->settings.no_auth);
    request->asker = stranger;
    return session;
}

static enum status serve_file(struct request *request, const char *name, struct error *err)
{
    const char *text = web_file_text("static", name);
    const char *media_type = media_type_of(name);
    if (!text || !media_type)
        return FAIL(err, WQ_NOT_FOUND, "the dashboard has no file %.100s", name);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_PERSISTENT);
    if (!response)
        abort();
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, media_type);
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        MHD_add_response_header(response, headers[i][0], headers[i][1]);
    request_respond(request, MHD_HTTP_OK, response);
    return WQ_OK;
}

enum status dashboard_serve(struct request *request, struct error *err)
{
    const char *name = request->words[0] ? request->words[0] : "index.html";
    if (strcmp(name, "session.json") != 0)
        return serve_file(request, name, err);
    reply_text(request, json_take_text(json_pack("{s:o}", "session", describe_session(request))));
    return WQ_OK;
}
