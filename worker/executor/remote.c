#include "worker/executor/remote.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/json.h"

#define BUFFER_BYTES KIB(512)
#define MIN_WRITE_BYTES KIB(16)

enum {
    /* Tries in a row that move nothing. The pause doubles, so they span 5 s. */
    MAX_TRIES = 10,
    FIRST_PAUSE_US = 10000,
    /* Longer than the heartbeat takes to notice a daemon that is out of reach altogether. */
    SILENCE_S = 10,
    /* A request without a body is silent while the daemon's disk works. A sync may rightly take
     * long, so each try gives it twice the time, and finds it further on. */
    MAX_SYNC_SILENCE_S = 640
};

enum method { METHOD_GET, METHOD_PUT, METHOD_POST };

/* One errand, through all its requests. */
struct transfer {
    const struct remote *remote;
    enum method method;
    struct range left; /* Of the file's bytes. */
    char *memory;      /* Of the first that is left. */
    uint64_t most_bytes;
    bool is_sync;

    CURL *curl;
    char reply[4096]; /* A body that is not the file's bytes. */
    size_t reply_bytes;
    char fault[CURL_ERROR_SIZE];
};

/* A handle keeps its connection. The one used last is taken first, so few stay open. */
static struct {
    pthread_mutex_t lock;
    pthread_once_t once;
    struct idle_handle {
        CURL *curl;
    } * items;
    size_t count;
} idle = {.lock = PTHREAD_MUTEX_INITIALIZER, .once = PTHREAD_ONCE_INIT};

static void start_curl(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

static CURL *take_handle(void)
{
    pthread_once(&idle.once, start_curl);
    pthread_mutex_lock(&idle.lock);
    CURL *curl = idle.count > 0 ? idle.items[--idle.count].curl : curl_easy_init();
    pthread_mutex_unlock(&idle.lock);
    if (!curl)
        abort(); /* Out of memory. */
    return curl;
}

static void put_handle_back(CURL *curl)
{
    pthread_mutex_lock(&idle.lock);
    APPEND(idle.items, idle.count)->curl = curl;
    pthread_mutex_unlock(&idle.lock);
}

static long reply_code(const struct transfer *transfer)
{
    long code = 0;
    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &code);
    return code;
}

static long success_code(const struct transfer *transfer)
{
    return transfer->method == METHOD_GET ? 206 : 200;
}

static void advance(struct transfer *transfer, uint64_t bytes)
{
    transfer->memory += bytes;
    transfer->left = (struct range){transfer->left.first + bytes, transfer->left.count - bytes};
}

static size_t on_bytes(char *bytes, size_t size, size_t count, void *context)
{
    (void)size; /* It is 1. */
    struct transfer *transfer = context;
    if (transfer->method != METHOD_GET || reply_code(transfer) != success_code(transfer)) {
        size_t kept = min_u64(count, sizeof transfer->reply - 1 - transfer->reply_bytes);
        memcpy(transfer->reply + transfer->reply_bytes, bytes, kept);
        transfer->reply[transfer->reply_bytes += kept] = '\0';
        return kept;
    }
    if (count > transfer->left.count)
        return 0;
    memcpy(transfer->memory, bytes, count);
    advance(transfer, count);
    return count;
}

static int on_progress(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_put,
                       curl_off_t put)
{
    (void)to_get, (void)got, (void)to_put, (void)put;
    return ((const struct transfer *)context)->remote->fate->stopped;
}

static void set_common_options(struct transfer *transfer, const char *url)
{
    CURL *curl = transfer->curl;
    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    /* Clusters often set http_proxy, for the way out to the internet. */
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)SILENCE_S);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)BUFFER_BYTES);
    curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, (long)BUFFER_BYTES);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->fault);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_bytes);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, transfer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    /* While a long sync is awaited, only TCP can tell that its connection has died. */
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPIDLE, (long)SILENCE_S);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPINTVL, 1L);
    if (transfer->method != METHOD_POST) {
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)SILENCE_S);
    }
}

/* Takes over `line`. */
static void add_header(struct curl_slist **headers, char *line)
{
    *headers = curl_slist_append(*headers, line);
    if (!*headers)
        abort(); /* Out of memory. */
    free(line);
}

/* For the next `bytes` of those that are left. */
static CURLcode send_request(struct transfer *transfer, uint64_t bytes)
{
    CURL *curl = transfer->curl;
    uint64_t first = transfer->left.first;
    uint64_t last = first + bytes - 1;
    struct curl_slist *headers = NULL;
    add_header(&headers, text_format("Authorization: Bearer %s", transfer->remote->capability));
    if (transfer->method == METHOD_GET) {
        add_header(&headers, text_format("Range: bytes=%" PRIu64 "-%" PRIu64, first, last));
    } else {
        /* These two take away libcurl's own. Asking for leave would cost a round trip. */
        add_header(&headers, text_duplicate("Expect:"));
        add_header(&headers, text_duplicate("Content-Type:"));
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)bytes);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, bytes > 0 ? transfer->memory : "");
    }
    if (transfer->method == METHOD_PUT) {
        add_header(&headers,
                   text_format("Content-Range: bytes %" PRIu64 "-%" PRIu64 "/*", first, last));
        curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, "PUT");
    }
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    transfer->reply[transfer->reply_bytes = 0] = '\0';
    CURLcode result = curl_easy_perform(curl);
    curl_slist_free_all(headers);
    return result;
}

/* What the daemon refuses, it would refuse again. Any other reply is a fault on the way. */
static enum status read_refusal(const struct transfer *transfer, struct error *err)
{
    json_t *reply = json_loads(transfer->reply, 0, NULL);
    if (json_member(reply, "error"))
        error_from_json(json_member(reply, "error"), err);
    else
        error_set(err, WQ_UNAVAILABLE, "a reply had the status %ld", reply_code(transfer));
    json_decref(reply);
    /* The daemon has given the attempt up, which is not the job's fault. */
    if (err->status == WQ_FORBIDDEN)
        err->status = WQ_WORKER_LOST;
    return error_status(err);
}

/* WQ_UNAVAILABLE if it is worth another try. */
static enum status try_once(struct transfer *transfer, struct error *err)
{
    uint64_t bytes = min_u64(transfer->left.count, transfer->most_bytes);
    CURLcode result = send_request(transfer, bytes);
    TRY(fate_check(transfer->remote->fate, err));
    if (result != CURLE_OK)
        return FAIL(err, WQ_UNAVAILABLE, "%s",
                    *transfer->fault ? transfer->fault : curl_easy_strerror(result));
    if (reply_code(transfer) != success_code(transfer))
        return read_refusal(transfer, err);
    if (transfer->method == METHOD_PUT)
        advance(transfer, bytes);
    else if (transfer->left.count > 0)
        return FAIL(err, WQ_UNAVAILABLE, "a reply was %" PRIu64 " bytes short",
                    transfer->left.count);
    return WQ_OK;
}

static void pause_before_try(const struct transfer *transfer, int failures)
{
    for (int i = 0; i < (1 << failures) / 2 && !transfer->remote->fate->stopped; i++)
        usleep(FIRST_PAUSE_US);
}

static void limit_silence(const struct transfer *transfer, int failures)
{
    uint64_t most_s = transfer->is_sync ? MAX_SYNC_SILENCE_S : SILENCE_S;
    if (transfer->method == METHOD_POST)
        curl_easy_setopt(transfer->curl, CURLOPT_TIMEOUT,
                         (long)min_u64((uint64_t)SILENCE_S << failures, most_s));
}

/* A read goes on where it broke off. Nothing says how much of a write arrived, so that starts
 * again, in smaller parts. */
static enum status persist(struct transfer *transfer, struct error *err)
{
    for (int failures = 0; failures < MAX_TRIES;) {
        pause_before_try(transfer, failures);
        limit_silence(transfer, failures);
        uint64_t left = transfer->left.count;
        enum status status = try_once(transfer, err);
        bool moved = transfer->left.count < left;
        if (status != WQ_OK && status != WQ_UNAVAILABLE)
            return status;
        if (transfer->left.count == 0 && (status == WQ_OK || moved))
            return WQ_OK;
        failures = moved ? 0 : failures + 1;
        if (status != WQ_OK && transfer->method == METHOD_PUT)
            transfer->most_bytes =
                max_u64(min_u64(left, transfer->most_bytes) / 2, MIN_WRITE_BYTES);
    }
    struct error last = *err;
    return FAIL(err, WQ_WORKER_LOST, "a transfer with %.150s broke %d times in a row: %.256s",
                transfer->remote->url, MAX_TRIES, last.message);
}

/* Takes over `url`. */
static enum status run(struct transfer *transfer, char *url, struct error *err)
{
    transfer->curl = take_handle();
    transfer->most_bytes = UINT64_MAX;
    set_common_options(transfer, url);
    free(url);
    enum status status = persist(transfer, err);
    put_handle_back(transfer->curl);
    return status;
}

static enum status move(const struct remote *remote, enum method method, struct runs runs,
                        struct range range, char *memory, struct error *err)
{
    if (range.count == 0)
        return WQ_OK;
    bool has_gaps = runs.width != runs.pitch;
    struct transfer transfer = {.remote = remote,
                                .method = method,
                                .left = has_gaps ? range : runs_first_stretch(runs, range),
                                .memory = memory};
    return run(&transfer,
               has_gaps
                   ? text_format("%s/%zu?offset=%" PRIu64 "&width=%" PRIu64 "&pitch=%" PRIu64,
                                 remote->url, remote->file, runs.offset, runs.width, runs.pitch)
                   : text_format("%s/%zu", remote->url, remote->file),
               err);
}

enum status remote_read(const struct remote *remote, struct runs runs, struct range range, void *to,
                        struct error *err)
{
    return move(remote, METHOD_GET, runs, range, to, err);
}

enum status remote_write(const struct remote *remote, struct runs runs, struct range range,
                         const void *from, struct error *err)
{
    return move(remote, METHOD_PUT, runs, range, (char *)from, err);
}

enum status remote_ask(const struct remote *remote, const char *verb, char *answer,
                       size_t answer_size, struct error *err)
{
    struct transfer transfer = {
        .remote = remote, .method = METHOD_POST, .is_sync = strcmp(verb, "sync") == 0};
    TRY(run(&transfer, text_format("%s/%zu/%s", remote->url, remote->file, verb), err));
    if (answer)
        text_copy(answer, answer_size, transfer.reply);
    return WQ_OK;
}

enum status remote_check_room(const struct remote *remote, uint64_t bytes, struct error *err)
{
    struct transfer transfer = {.remote = remote, .method = METHOD_POST};
    return run(&transfer, text_format("%s/room?bytes=%" PRIu64, remote->url, bytes), err);
}
