/* Asks the kernel how far a peer has read. It is apart from all else, since the kernel's header
 * clashes with the C library's, which libuv's needs. */
#ifndef WARPQ_SERVER_HTTP_BYTES_ACKED_H
#define WARPQ_SERVER_HTTP_BYTES_ACKED_H

#include <stdint.h>

/* All that the peer of a TCP socket has acknowledged. */
uint64_t bytes_acked(int fd);

#endif
