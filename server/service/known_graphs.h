/* Remembers what the files lately named by path were converted to, and which are being converted,
 * so that searches which are submitted apart share a stored graph, and its place on the card. A
 * graph that it knows may have gone since. */
#ifndef WARPQ_SERVER_SERVICE_KNOWN_GRAPHS_H
#define WARPQ_SERVER_SERVICE_KNOWN_GRAPHS_H

#include <jansson.h>
#include <stdbool.h>

/* Embed this, and set its function. */
struct graph_waiter {
    void (*wake)(struct graph_waiter *);
    struct graph_waiter *next;
};

/* Tells the open file as it is now, read for that owner with those options, from any other. NULL
 * if it is so new that a write might not show. The caller frees it. */
char *known_graphs_stamp(int fd, const char *owner, const char *reference_key);

/* On any thread. False if the file is claimed already. Otherwise `*binding` is a copy of what is
 * known; or it is NULL, and `holder` has the claim to convert the file. */
bool known_graphs_claim(const char *stamp, const void *holder, json_t **binding);

/* The rest are for the loop. */

/* Copies the binding of a graph that is stored. */
void known_graphs_note(const char *stamp, const json_t *binding);
void known_graphs_forget(const char *graph_id);

/* Ends the claim if it is that holder's, and wakes those who wait for it, in their order. */
void known_graphs_unclaim(const char *stamp, const void *holder);

/* Wakes it at once if the claim has ended. */
void known_graphs_await(const char *stamp, struct graph_waiter *waiter);

#endif
