/* Where things lie in the state folder. The caller frees each path. */
#ifndef WARPQ_PROTO_STATE_H
#define WARPQ_PROTO_STATE_H

#include <stddef.h>

#define STATE_CLIENT_FILE "client.json"
#define STATE_WORKER_FILE "worker.json"
#define STATE_TOKEN_FILE "admin.token" /* The first token, which the database has only hashed. */
#define STATE_LOCK_FILE "lock"         /* It holds an id that is new at each start. */
#define STATE_ARRAYS "arrays"          /* Adopted files. They never change. */
#define STATE_INCOMING "incoming" /* Files being written. Nothing here is promised to anyone. */

#define STATE_FLAG_HELP "the state folder [$WARPQ_STATE, else ~/.local/state/warpq]"

/* `given` if it is not NULL, else the default. */
char *state_folder(const char *given);

char *state_array_path(const char *folder, const char *id);
char *state_graph_path(const char *folder, const char *id);

/* The `index`th file of an attempt. The daemon removes any such file once its attempt is over. */
char *state_incoming_path(const char *folder, const char *writer_id, size_t index);

/* The same for what the daemon itself receives or converts. */
char *state_upload_path(const char *folder, const char *id, size_t index);

#endif
