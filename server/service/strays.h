/* Removes the files that workers write for attempts that are over. A worker that was given up does
 * not know it, and goes on with the tasks in its line, so an attempt's end cannot remove them all.
 * Nor can the worker, which cannot tell whether its last reports arrived. */
#ifndef WARPQ_SERVER_SERVICE_STRAYS_H
#define WARPQ_SERVER_SERVICE_STRAYS_H

struct service;

/* Call this when a worker has come, gone or lost a child: what it was writing has then stopped. */
void strays_sweep_soon(struct service *service);

#endif
