/* Remembers what the files lately named by path were converted to, so that searches which are
 * submitted one by one share a stored graph, and its place on the card. It is only a hint: the
 * graph may have gone since, or never been stored. Any thread may make these calls. */
#ifndef WARPQ_SERVER_SERVICE_KNOWN_GRAPHS_H
#define WARPQ_SERVER_SERVICE_KNOWN_GRAPHS_H

#include <jansson.h>

/* Tells the open file as it is now, read for that owner with those options, from any other. NULL
 * if it is so new that a write might not show. The caller frees it. */
char *known_graphs_stamp(int fd, const char *owner, const char *reference_key);

/* Both copy the binding. The first gives NULL if there is none. */
json_t *known_graphs_find(const char *stamp);
void known_graphs_note(const char *stamp, const json_t *binding);

#endif
