#include "server/http/download.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "proto/log.h"
#include "server/http/allowance.h"
#include "server/http/byte_range.h"
#include "server/http/reply.h"

#define BLOCK_BYTES KIB(256)

/* Two pieces and a block. One whose user has no such memory left goes on in far smaller ones. */
#define HELD_BYTES (MIB(2) + BLOCK_BYTES)
enum { SHRINKING = 32 };

struct piece {
    char *bytes;
    size_t length, capacity;
};

struct download {
    struct request *request; /* NULL once the client has gone. */
    const struct export_format *format;
    uint64_t piece_units;
    struct piece sending;
    size_t sent;
    bool is_printing, has_next;
    uv_work_t work;

    /* These are the pool's while it prints. */
    struct piece next; /* `run.out` writes to it. */
    struct export_run run;
    struct range left; /* Units not yet printed. */
    struct error failure;
};

static ssize_t append_to_piece(void *context, const char *bytes, size_t size)
{
    struct piece *piece = context;
    if (piece->length + size > piece->capacity) {
        piece->capacity = max_u64(piece->length + size, 2 * piece->capacity);
        char *larger = realloc(piece->bytes, piece->capacity);
        if (!larger)
            abort(); /* Out of memory. */
        piece->bytes = larger;
    }
    memcpy(piece->bytes + piece->length, bytes, size);
    piece->length += size;
    return (ssize_t)size;
}

static void print_piece(uv_work_t *work)
{
    struct download *download = work->data;
    struct range units = {download->left.first,
                          min_u64(download->left.count, download->piece_units)};
    download->next.length = 0;
    download->format->print(&download->run, units, &download->failure);
    fflush(download->run.out);
    download->left = (struct range){units.first + units.count, download->left.count - units.count};
}

static void download_free(void *context)
{
    struct download *download = context;
    download->request = NULL;
    if (download->is_printing)
        return;
    export_end(download->format, &download->run);
    open_array_release(&download->run.array);
    fclose(download->run.out);
    free(download->sending.bytes);
    free(download->next.bytes);
    free(download);
}

static void piece_printed(uv_work_t *work, int result)
{
    (void)result;
    struct download *download = work->data;
    download->is_printing = false;
    download->has_next = true;
    if (download->request)
        request_resume(download->request);
    else
        download_free(download);
}

static void print_ahead(struct download *download)
{
    download->is_printing = download->left.count > 0;
    if (download->is_printing)
        uv_queue_work(download->request->asker.service->loop, &download->work, print_piece,
                      piece_printed);
}

static enum status turn_to_next_piece(struct download *download)
{
    if (download->failure.status != WQ_OK) {
        log_error("a download failed: %s", download->failure.message);
        return download->failure.status;
    }
    struct piece spent = download->sending;
    download->sending = download->next;
    download->next = spent;
    download->sent = 0;
    download->has_next = false;
    print_ahead(download);
    return WQ_OK;
}

static ssize_t read_download(void *context, uint64_t position, char *to, size_t room)
{
    (void)position;
    struct download *download = context;
    if (download->sent == download->sending.length && download->has_next &&
        turn_to_next_piece(download) != WQ_OK)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    size_t size = min_u64(room, download->sending.length - download->sent);
    if (size > 0) {
        memcpy(to, download->sending.bytes + download->sent, size);
        download->sent += size;
        return (ssize_t)size;
    }
    if (!download->is_printing)
        print_ahead(download);
    if (!download->is_printing)
        return MHD_CONTENT_READER_END_OF_STREAM;
    request_suspend(download->request);
    return 0;
}

static struct MHD_Response *array_response(struct request *request,
                                           const struct export_format *format,
                                           struct export_run run, struct range units)
{
    struct error err;
    uint64_t held = min_u64(units.count, format->piece_units) * HELD_BYTES / format->piece_units;
    uint64_t shrinking = allowance_hold(request, held, &err) == WQ_OK ? 1 : SHRINKING;
    struct download *download = NEW(struct download);
    *download = (struct download){.request = request,
                                  .format = format,
                                  .piece_units = divide_up(format->piece_units, shrinking),
                                  .run = run,
                                  .left = units,
                                  .work = {.data = download}};
    download->run.out =
        fopencookie(&download->next, "w", (cookie_io_functions_t){.write = append_to_piece});
    if (!download->run.out)
        abort(); /* Out of memory. */
    return MHD_create_response_from_callback(
        format->units_are_bytes ? units.count : MHD_SIZE_UNKNOWN,
        min_u64(held + KIB(4), BLOCK_BYTES / shrinking), read_download, download, download_free);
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
