/* The rank's link to the daemon. It dials, and after any loss reads its access file and dials
 * again. */
#ifndef WARPQ_WORKER_RANK_UPLINK_H
#define WARPQ_WORKER_RANK_UPLINK_H

#include "proto/channel.h"
#include "worker/options.h"

struct uplink {
    /* Set these, then start it. */
    uv_loop_t *loop;
    const struct worker_options *options;
    const char *access_path;
    json_t *identity; /* What `hello` says of this worker. */
    void (*on_up)(struct uplink *);
    void (*on_message)(struct uplink *, const struct message *);
    void (*on_down)(struct uplink *); /* The daemon has given up whatever it sent. */

    json_t *access;
    struct channel *channel;
    bool up, parting;
    uv_connect_t connecting;
    uv_timer_t redial, heartbeat;
    uint64_t pause_ms;
    unsigned dials; /* Since the first address was last tried. */
    char last_complaint[512];
};

void uplink_start(struct uplink *uplink);

/* Tells the daemon that we are leaving, and whether the pool must follow. Dials no more. */
void uplink_part(struct uplink *uplink, bool with_pool);
void uplink_hang_up(struct uplink *uplink);

/* Takes over `head`. Does nothing while the link is down. */
void uplink_send(struct uplink *uplink, json_t *head, const void *blob, size_t blob_bytes);
void uplink_forward(struct uplink *uplink, const struct message *message);

#endif
