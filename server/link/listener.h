/* A listening socket from "HOST:PORT". */
#ifndef WARPQ_SERVER_LINK_LISTENER_H
#define WARPQ_SERVER_LINK_LISTENER_H

#include <netdb.h>
#include <stdbool.h>

#include "proto/error.h"

struct listener {
    char host[NI_MAXHOST];
    int port; /* 0 asks for a free one; opening fills it in. */
    int fd;
    bool wildcard; /* Once open: the host is every address, and no name to dial; */
    bool loopback; /* or it can be reached only from this machine. */
};

/* An IPv6 host stands in brackets. */
enum status listener_parse(const char *text, struct listener *listener, struct error *err);

/* Afterwards `host` is numeric. */
enum status listener_open(struct listener *listener, bool loopback_only, struct error *err);

#endif
