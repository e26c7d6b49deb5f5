/* Credentials in the database. A token is there only as its hash. */
#ifndef WARPQ_SERVER_STORE_TOKEN_TABLE_H
#define WARPQ_SERVER_STORE_TOKEN_TABLE_H

#include "proto/id.h"
#include "server/core/user.h"
#include "server/store/database.h"

#define TOKEN_DIGEST_BYTES 32

struct token_row {
    unsigned char digest[TOKEN_DIGEST_BYTES];
    char id[ID_SIZE];
    char user[USER_NAME_SIZE];
    enum role role;
    int64_t created_us;
};

enum status token_table_insert(struct database *database, const struct token_row *row,
                               struct error *err);
enum status token_table_delete(struct database *database, const char *id, struct error *err);

/* Oldest first. */
enum status token_table_visit(struct database *database,
                              void (*visit)(void *context, const struct token_row *), void *context,
                              struct error *err);

/* Formats before the sixth kept the first token as it is. `token` is left alone if it is gone. */
enum status token_table_get_plain(struct database *database, char token[SECRET_SIZE],
                                  struct error *err);
enum status token_table_erase_plain(struct database *database, struct error *err);

/* Made on first use, and again if `renew`. */
enum status token_table_worker_key(struct database *database, bool renew, char key[SECRET_SIZE],
                                   struct error *err);

#endif
