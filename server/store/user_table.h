/* Users in the database. One with no quota of their own, who has run nothing, needs no row. */
#ifndef WARPQ_SERVER_STORE_USER_TABLE_H
#define WARPQ_SERVER_STORE_USER_TABLE_H

#include "server/core/user.h"
#include "server/store/database.h"

struct user_row {
    char name[USER_NAME_SIZE];
    struct quota quota;
    int64_t run_day;
    double run_s;
};

/* Each writes its own part of the row. */
enum status user_table_set_quota(struct database *database, const struct user_row *row,
                                 struct error *err);
enum status user_table_set_run_time(struct database *database, const struct user_row *row,
                                    struct error *err);

enum status user_table_visit(struct database *database,
                             void (*visit)(void *context, const struct user_row *), void *context,
                             struct error *err);

#endif
