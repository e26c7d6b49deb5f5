#include "worker/rank/roll_call.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/log.h"

/* What each rank tells the others of itself. Rank 0's secret becomes the pool's. */
struct calling_card {
    char host[HOST_NAME_MAX + 1];
    char secret[SECRET_SIZE];
    in_port_t port; /* 0 if it takes no part. */
    pid_t pid;
    ino_t pid_namespace;
};

struct roll_mate {
    struct sockaddr_in address; /* Its port is 0 if it cannot be told anything. */
    int pidfd; /* -1 unless we can signal it. A pid could pass to another process. */
};

static void on_alloc(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    (void)suggested;
    struct roll_call *roll = handle->data;
    *buffer = uv_buf_init((char *)&roll->received, sizeof roll->received);
}

static void on_datagram(uv_udp_t *socket, ssize_t size, const uv_buf_t *buffer,
                        const struct sockaddr *sender, unsigned flags)
{
    (void)buffer, (void)sender, (void)flags;
    struct roll_call *roll = socket->data;
    struct roll_datagram *got = &roll->received;
    got->secret[SECRET_SIZE - 1] = '\0';
    if (size == sizeof *got && secret_matches(roll->secret, got->secret) && got->rank >= 0 &&
        got->rank < roll->pool->size)
        roll->on_word(roll, got->rank, (enum roll_word)got->word);
}

static enum status start_listening(struct roll_call *roll, uv_loop_t *loop, in_port_t *port,
                                   struct error *err)
{
    bool one_host = roll->pool->local_size == roll->pool->size;
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_addr = {htonl(one_host ? INADDR_LOOPBACK : INADDR_ANY)}};
    int size = sizeof address;
    uv_udp_init(loop, &roll->socket);
    roll->socket.data = roll;
    int result = uv_udp_bind(&roll->socket, (struct sockaddr *)&address, 0);
    if (result == 0)
        result = uv_udp_getsockname(&roll->socket, (struct sockaddr *)&address, &size);
    if (result == 0)
        result = uv_udp_recv_start(&roll->socket, on_alloc, on_datagram);
    if (result < 0)
        return FAIL(err, WQ_UNAVAILABLE, "cannot open a UDP port for the pool's other ranks: %s",
                    uv_strerror(result));
    roll->listens = true;
    *port = address.sin_port;
    return WQ_OK;
}

/* 0 if there is none. */
static struct in_addr find_host(const char *host)
{
    struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_DGRAM};
    struct addrinfo *found = NULL;
    int result = getaddrinfo(host, NULL, &hints, &found);
    if (result != 0) {
        log_warning("cannot find the host '%s': %s; without the daemon, its ranks and this one may "
                    "end apart",
                    host, gai_strerror(result));
        return (struct in_addr){0};
    }
    struct in_addr address = ((struct sockaddr_in *)found->ai_addr)->sin_addr;
    freeaddrinfo(found);
    return address;
}

static void find_mates(struct roll_call *roll, const struct calling_card *cards)
{
    const struct calling_card *mine = &cards[roll->pool->rank];
    struct in_addr host = {0};
    for (int rank = 0; rank < roll->pool->size; rank++) {
        const struct calling_card *card = &cards[rank];
        bool is_near = strcmp(card->host, mine->host) == 0;
        if (is_near)
            host.s_addr = htonl(INADDR_LOOPBACK);
        else if (rank == 0 || strcmp(card->host, cards[rank - 1].host) != 0)
            host = find_host(card->host);
        if (card == mine)
            continue;
        roll->mates[rank].address = (struct sockaddr_in){
            .sin_family = AF_INET, .sin_port = host.s_addr ? card->port : 0, .sin_addr = host};
        if (is_near && card->pid_namespace == mine->pid_namespace)
            roll->mates[rank].pidfd = (int)syscall(SYS_pidfd_open, card->pid, 0);
    }
}

enum status roll_call_open(struct roll_call *roll, uv_loop_t *loop, const struct pool *pool,
                           bool take_part, struct error *err)
{
    roll->pool = pool;
    roll->mates = alloc_zeroed((size_t)pool->size, sizeof *roll->mates);
    for (int rank = 0; rank < pool->size; rank++)
        roll->mates[rank].pidfd = -1;
    struct stat pid_namespace = {0};
    stat("/proc/self/ns/pid", &pid_namespace);
    struct calling_card mine = {.pid = getpid(), .pid_namespace = pid_namespace.st_ino};
    gethostname(mine.host, sizeof mine.host - 1);
    secret_generate(mine.secret);
    enum status status =
        take_part && pool->size > 1 ? start_listening(roll, loop, &mine.port, err) : WQ_OK;
    struct calling_card *cards = pool_gather(pool, &mine, sizeof mine);
    text_copy(roll->secret, sizeof roll->secret, cards[0].secret);
    if (roll->listens)
        find_mates(roll, cards);
    free(cards);
    return status;
}

void roll_call_tell(struct roll_call *roll, int rank, enum roll_word word)
{
    const struct sockaddr_in *address = &roll->mates[rank].address;
    struct roll_datagram datagram;
    memset(&datagram, 0, sizeof datagram);
    text_copy(datagram.secret, sizeof datagram.secret, roll->secret);
    datagram.rank = roll->pool->rank;
    datagram.word = (int32_t)word;
    uv_buf_t buffer = uv_buf_init((char *)&datagram, sizeof datagram);
    if (address->sin_port)
        uv_udp_try_send(&roll->socket, &buffer, 1, (const struct sockaddr *)address);
}

void roll_call_tell_all(struct roll_call *roll, enum roll_word word)
{
    for (int rank = 0; rank < roll->pool->size; rank++)
        roll_call_tell(roll, rank, word);
}

void roll_call_wake_neighbours(const struct roll_call *roll)
{
    for (int rank = 0; rank < roll->pool->size; rank++)
        if (roll->mates[rank].pidfd >= 0)
            syscall(SYS_pidfd_send_signal, roll->mates[rank].pidfd, SIGCONT, NULL, 0);
}
