#include "server/http/specification.h"

#include <stdlib.h>

#include "server/http/reply.h"
#include "server/openapi/openapi.h"

static bool is_built; /* Until then, requests wait for it off the loop. */

static void build(uv_work_t *work)
{
    (void)work;
    openapi_text();
}

static void built(uv_work_t *work, int result)
{
    (void)result;
    is_built = true;
    reply_constant(work->data, openapi_text(), JSON_TYPE);
    free(work);
}

enum status specification_serve(struct request *request, struct error *err)
{
    (void)err;
    if (is_built) {
        reply_constant(request, openapi_text(), JSON_TYPE);
        return WQ_OK;
    }
    uv_work_t *work = NEW(uv_work_t);
    work->data = request;
    uv_queue_work(request->asker.service->loop, work, build, built);
    return WQ_OK;
}
