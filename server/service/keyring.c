#include "server/service/keyring.h"

#include <gnutls/crypto.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/clock.h"

/* The tree goes by this much of a digest. The whole is then compared in constant time. */
enum { SELECTOR_BYTES = 12 };

static int compare_selectors(const void *a, const void *b)
{
    return memcmp(((const struct token_row *)a)->digest, ((const struct token_row *)b)->digest,
                  SELECTOR_BYTES);
}

static void take_digest(const char *token, struct token_row *row)
{
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, token, strlen(token), row->digest) != 0)
        abort();
}

struct token_row keyring_row_for(const char *token, const char *user, enum role role)
{
    struct token_row row = {.role = role, .created_us = clock_wall_us()};
    id_generate(row.id);
    text_copy(row.user, sizeof row.user, user);
    take_digest(token, &row);
    return row;
}

void keyring_add(struct keyring *keyring, const struct token_row *row)
{
    struct token_row *copy = alloc_copy(row, sizeof *row);
    keyring->rows = alloc_grow(keyring->rows, keyring->count, sizeof(struct token_row *));
    keyring->rows[keyring->count++] = copy;
    if (!tsearch(copy, &keyring->by_digest, compare_selectors))
        abort();
}

void keyring_remove(struct keyring *keyring, const char *id)
{
    size_t kept = 0;
    for (size_t i = 0; i < keyring->count; i++) {
        struct token_row *row = keyring->rows[i];
        if (strcmp(row->id, id) != 0) {
            keyring->rows[kept++] = row;
            continue;
        }
        tdelete(row, &keyring->by_digest, compare_selectors);
        free(row);
    }
    keyring->count = kept;
    keyring->revocations++;
}

const struct token_row *keyring_find(const struct keyring *keyring, const char *token)
{
    struct token_row offered;
    take_digest(token, &offered);
    struct token_row *const *found = tfind(&offered, &keyring->by_digest, compare_selectors);
    return found && gnutls_memcmp((*found)->digest, offered.digest, TOKEN_DIGEST_BYTES) == 0
               ? *found
               : NULL;
}
