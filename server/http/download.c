#include "server/http/download.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "proto/log.h"
#include "server/http/byte_range.h"
#include "server/http/reply.h"

#define BLOCK_BYTES KIB(256)

struct download {
    struct request *request;
    const struct export_format *format;
    struct export_run run;
    struct range left; /* Units not yet printed. */
    struct text piece;
    size_t sent; /* Of the piece. */
    uv_work_t work;
    struct error failure;
};

static void print_piece(uv_work_t *work)
{
    struct download *download = work->data;
    const struct export_format *format = download->format;
    struct range units = {download->left.first, min_u64(download->left.count, format->piece_units)};
    /* Printing over the last piece spares the faults of fresh pages. */
    rewind(download->piece.file);
    format->print(&download->run, units, &download->failure);
    fflush(download->piece.file);
    download->sent = 0;
    download->left = (struct range){units.first + units.count, download->left.count - units.count};
}

static void piece_printed(uv_work_t *work, int result)
{
    (void)result;
    request_resume(((struct download *)work->data)->request);
}

static ssize_t read_download(void *context, uint64_t position, char *to, size_t room)
{
    (void)position;
    struct download *download = context;
    if (download->failure.status != WQ_OK) {
        log_error("a download failed: %s", download->failure.message);
        return MHD_CONTENT_READER_END_WITH_ERROR;
    }
    size_t size = min_u64(room, download->piece.length - download->sent);
    if (size > 0) {
        memcpy(to, download->piece.bytes + download->sent, size);
        download->sent += size;
        return (ssize_t)size;
    }
    if (download->left.count == 0)
        return MHD_CONTENT_READER_END_OF_STREAM;
    request_suspend(download->request);
    uv_queue_work(download->request->asker.service->loop, &download->work, print_piece,
                  piece_printed);
    return 0;
}

static void download_free(void *context)
{
    struct download *download = context;
    if (download->run.state)
        download->format->free_state(download->run.state);
    open_array_release(&download->run.array);
    free(text_take(&download->piece));
    free(download);
}

static struct MHD_Response *array_response(struct request *request,
                                           const struct export_format *format,
                                           struct export_run run, struct range units)
{
    struct download *download = NEW(struct download);
    *download = (struct download){.request = request,
                                  .format = format,
                                  .run = run,
                                  .left = units,
                                  .work = {.data = download}};
    download->run.out = text_open(&download->piece);
    return MHD_create_response_from_callback(format->units_are_bytes ? units.count
                                                                     : MHD_SIZE_UNKNOWN,
                                             BLOCK_BYTES, read_download, download, download_free);
}

static void add_header(struct MHD_Response *response, const char *name, char *value)
{
    MHD_add_response_header(response, name, value);
    free(value);
}

void download_start(struct asker *asker, struct open_array *array)
{
    struct request *request = request_of(asker);
    const struct export_format *format = NULL;
    struct error err;
    if (export_choose(request->wish, array, &format, &err) != WQ_OK) {
        open_array_release(array);
        reply_error(request, &err);
        return;
    }
    struct export_run run = {.array = *array, .top = request->wish.top};
    uint64_t total = format->count_units(&run);
    struct range units = {0, total};
    bool partial = format->units_are_bytes &&
                   byte_range_parse(request_header(request, MHD_HTTP_HEADER_RANGE), total, &units);
    if (partial && units.count == 0) {
        error_set(&err, WQ_BAD_RANGE, "the range lies beyond the file's %" PRIu64 " bytes", total);
        open_array_release(array);
        reply_error(request, &err);
        add_header(request->response, MHD_HTTP_HEADER_CONTENT_RANGE,
                   text_format("bytes */%" PRIu64, total));
        return;
    }
    request_respond(request, partial ? MHD_HTTP_PARTIAL_CONTENT : MHD_HTTP_OK,
                    array_response(request, format, run, units));
    MHD_add_response_header(request->response, MHD_HTTP_HEADER_CONTENT_TYPE, format->media_type);
    if (format->units_are_bytes)
        MHD_add_response_header(request->response, MHD_HTTP_HEADER_ACCEPT_RANGES, "bytes");
    if (partial)
        add_header(request->response, MHD_HTTP_HEADER_CONTENT_RANGE,
                   byte_range_format(units, total));
}
