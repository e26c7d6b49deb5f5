/* The tokens that are valid, by their hashes. A token has 256 random bits, so a plain SHA-256 is as
 * hard to reverse as a slow one, and costs a request next to nothing. */
#ifndef WARPQ_SERVER_SERVICE_KEYRING_H
#define WARPQ_SERVER_SERVICE_KEYRING_H

#include <stddef.h>

#include "server/store/token_table.h"

/* It starts zeroed. */
struct keyring {
    struct token_row **rows; /* Oldest first. */
    size_t count;
    void *by_digest; /* A `tsearch` tree of the same. */
    uint64_t revocations;
};

struct token_row keyring_row_for(const char *token, const char *user, enum role role);

/* Copies the row. */
void keyring_add(struct keyring *keyring, const struct token_row *row);
void keyring_remove(struct keyring *keyring, const char *id);

/* NULL unless it is valid. The time taken says nothing of any token. */
const struct token_row *keyring_find(const struct keyring *keyring, const char *token);

#endif
