#include "client/exchange.h"

#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/interrupt.h"
#include "client/terminal.h"
#include "proto/base.h"
#include "proto/cells.h"
#include "proto/clock.h"

enum { CONNECT_TIMEOUT_S = 10, KEEPALIVE_S = 15, BUFFER_BYTES = 512 << 10 };

/* A transfer that ends sooner would only flicker. */
#define QUIET_S 0.2

struct exchange {
    CURL *curl;
    char problem[CURL_ERROR_SIZE];
};

struct transfer {
    CURL *curl;
    const struct call *call;
    struct answer *answer;
    struct text body;
    uint64_t began_ns;
    int write_errno, read_errno;
    bool has_streams;
    size_t unended_streams;
};

struct stream {
    struct transfer *transfer;
    const char *path;
    int fd; /* -1 until it is first read: a named pipe's writer would not outlive a failed try. */
};

struct exchange *exchange_new(void)
{
    struct exchange *exchange = NEW(struct exchange);
    exchange->curl = curl_easy_init();
    if (!exchange->curl)
        abort();
    return exchange;
}

void exchange_free(struct exchange *exchange)
{
    if (exchange)
        curl_easy_cleanup(exchange->curl);
    free(exchange);
}

void target_add(char **target, const char *key, const char *value)
{
    if (!value)
        return;
    char *escaped = curl_easy_escape(NULL, value, 0);
    char *longer =
        text_format("%s%c%s=%s", *target, strchr(*target, '?') ? '&' : '?', key, escaped);
    curl_free(escaped);
    free(*target);
    *target = longer;
}

static size_t take_bytes(char *bytes, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &transfer->answer->status);
    bool to_sink = transfer->call->sink && transfer->answer->status == 200;
    transfer->answer->has_written |= to_sink;
    size_t written =
        fwrite(bytes, size, count, to_sink ? transfer->call->sink : transfer->body.file);
    transfer->write_errno = errno;
    return written;
}

static void show_progress(const struct transfer *transfer, double done, double total)
{
    double seconds = 1e-9 * (double)(clock_steady_ns() - transfer->began_ns);
    /* The bar would erase lines of a download that goes to the terminal. */
    bool is_printed = transfer->call->sink && isatty(fileno(transfer->call->sink));
    if (transfer->call->title && seconds > QUIET_S && !is_printed)
        terminal_progress(total > 0 ? done / total : NAN, "%s, %s/s: %s", cell_of_bytes(done).text,
                          cell_of_bytes(done / seconds).text, transfer->call->title);
}

static bool is_all_sent(const struct transfer *transfer, curl_off_t to_send, curl_off_t sent)
{
    return transfer->has_streams ? transfer->unended_streams == 0 : to_send > 0 && sent == to_send;
}

static int on_progress(void *context, curl_off_t to_receive, curl_off_t received,
                       curl_off_t to_send, curl_off_t sent)
{
    const struct transfer *transfer = context;
    const struct call *call = transfer->call;
    show_progress(transfer, (double)(call->sink ? received : sent),
                  (double)(call->sink ? to_receive : to_send));
    return interrupt_is_pending() && !is_all_sent(transfer, to_send, sent);
}

static void add_header(struct curl_slist **headers, const char *start, const char *value)
{
    if (!value || !*value)
        return;
    char *line = text_format("%s %s", start, value);
    *headers = curl_slist_append(*headers, line);
    free(line);
}

/* Ctrl-C also ends a pipe's writer, and what it wrote so far must not pass for the whole. */
static size_t read_stream(char *bytes, size_t size, size_t count, void *context)
{
    struct stream *stream = context;
    if (stream->fd < 0)
        stream->fd = strcmp(stream->path, "-") ? open(stream->path, O_RDONLY | O_CLOEXEC)
                                               : dup(STDIN_FILENO);
    ssize_t got = stream->fd < 0 ? -1 : read(stream->fd, bytes, size * count);
    if (got < 0 || interrupt_is_pending()) {
        stream->transfer->read_errno = interrupt_is_pending() ? 0 : errno;
        return CURL_READFUNC_ABORT;
    }
    stream->transfer->unended_streams -= got == 0;
    return (size_t)got;
}

static void close_stream(void *context)
{
    struct stream *stream = context;
    if (stream->fd >= 0)
        close(stream->fd);
    free(stream);
}

static void add_stream(curl_mimepart *field, const char *path, struct transfer *transfer)
{
    struct stream *stream = NEW(struct stream);
    *stream = (struct stream){transfer, path, .fd = -1};
    curl_mime_data_cb(field, -1, read_stream, NULL, close_stream, stream);
    transfer->has_streams = true;
    transfer->unended_streams++;
}

static curl_mime *make_form(struct transfer *transfer)
{
    const struct call *call = transfer->call;
    curl_mime *form = curl_mime_init(transfer->curl);
    for (const struct part *part = call->parts; part < call->parts + call->part_count; part++) {
        curl_mimepart *field = curl_mime_addpart(form);
        curl_mime_name(field, part->name);
        if (part->is_stream)
            add_stream(field, part->path, transfer);
        else if (part->path)
            curl_mime_filedata(field, part->path);
        else
            curl_mime_data(field, part->text, CURL_ZERO_TERMINATED);
        curl_mime_filename(field, part->path ? "file" : NULL);
    }
    return form;
}

static void set_up(CURL *curl, const struct access *access, struct transfer *transfer)
{
    char *url = text_format("%s%s", access->url, transfer->call->target);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    free(url);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, transfer->call->method);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "warpq/" WARPQ_VERSION);
    /* A cluster's proxy is for the world outside, and would see the token. */
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    const char *authority = getenv("WARPQ_CACERT");
    if (authority && *authority)
        curl_easy_setopt(curl, CURLOPT_CAINFO, authority);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, transfer->call->limit_s);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPIDLE, (long)KEEPALIVE_S);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPINTVL, (long)KEEPALIVE_S);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)BUFFER_BYTES);
    curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, (long)BUFFER_BYTES);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_bytes);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer);
}

static enum status from_curl(CURLcode code, const char *problem, const struct access *access,
                             const struct transfer *transfer, struct error *err)
{
    problem = *problem ? problem : curl_easy_strerror(code);
    if (transfer->read_errno) {
        code = CURLE_READ_ERROR;
        problem = strerror(transfer->read_errno);
    }
    switch (code) {
    case CURLE_OK:
        return WQ_OK;
    case CURLE_ABORTED_BY_CALLBACK:
        return FAIL(err, WQ_CANCELLED, "interrupted");
    case CURLE_WRITE_ERROR:
        errno = transfer->write_errno;
        return FAIL_ERRNO(err, "write %s", transfer->call->title);
    case CURLE_READ_ERROR:
        return FAIL(err, WQ_INVALID, "cannot read %s: %s", transfer->call->title, problem);
    case CURLE_PEER_FAILED_VERIFICATION:
        return FAIL(err, WQ_INTERNAL, "%.100s: %s; WARPQ_CACERT names a certificate to trust",
                    access->url, problem);
    case CURLE_COULDNT_CONNECT:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_PARTIAL_FILE:
        return FAIL(err, WQ_UNAVAILABLE, "the daemon at %.100s does not answer: %s", access->url,
                    problem);
    default:
        return FAIL(err, WQ_INTERNAL, "cannot reach the daemon at %.100s: %s", access->url,
                    problem);
    }
}

static void finish_answer(struct transfer *transfer)
{
    struct answer *answer = transfer->answer;
    long request_bytes = 0;
    curl_off_t to_send = 0;
    curl_off_t sent = 0;
    curl_off_t retry_after_s = 0;
    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &answer->status);
    curl_easy_getinfo(transfer->curl, CURLINFO_REQUEST_SIZE, &request_bytes);
    curl_easy_getinfo(transfer->curl, CURLINFO_CONTENT_LENGTH_UPLOAD_T, &to_send);
    curl_easy_getinfo(transfer->curl, CURLINFO_SIZE_UPLOAD_T, &sent);
    curl_easy_getinfo(transfer->curl, CURLINFO_RETRY_AFTER, &retry_after_s);
    answer->was_sent = request_bytes > 0;
    answer->was_cut_short = sent > 0 && sent < to_send;
    answer->retry_after_s = (long)retry_after_s;
    answer->body = text_take(&transfer->body);
}

enum status exchange_perform(struct exchange *exchange, const struct access *access,
                             const struct call *call, struct answer *answer, struct error *err)
{
    CURL *curl = exchange->curl;
    struct transfer transfer = {curl, call, answer, .began_ns = clock_steady_ns()};
    text_open(&transfer.body);
    set_up(curl, access, &transfer);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, exchange->problem);

    struct curl_slist *headers = NULL;
    add_header(&headers, "Authorization: Bearer", access->token);
    add_header(&headers, "Idempotency-Key:", call->key);
    add_header(&headers, "Content-Type:", call->json ? "application/json" : NULL);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_mime *form = call->parts ? make_form(&transfer) : NULL;
    if (form)
        curl_easy_setopt(curl, CURLOPT_MIMEPOST, form);
    else if (call->json)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, call->json);

    CURLcode code = curl_easy_perform(curl);
    finish_answer(&transfer);
    curl_easy_reset(curl);
    curl_mime_free(form);
    curl_slist_free_all(headers);
    return from_curl(code, exchange->problem, access, &transfer, err);
}
