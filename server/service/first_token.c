#include "server/service/first_token.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/file.h"
#include "proto/log.h"
#include "proto/state.h"
#include "server/service/tokens.h"

static enum status read_file(const char *path, char token[SECRET_SIZE], struct error *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return errno == ENOENT ? WQ_OK : FAIL_ERRNO(err, "read %s", path);
    token[fread(token, 1, SECRET_SIZE - 1, file)] = '\0';
    fclose(file);
    return WQ_OK;
}

/* The file comes first, so that a crash leaves no admin's token that nobody holds. */
static enum status issue(struct service *service, struct database *database, const char *path,
                         struct error *err)
{
    char line[SECRET_SIZE + 1];
    snprintf(line, sizeof line, "%s\n", service->first_token);
    TRY(file_replace(path, line, err));
    TRY(folder_sync(service->folder, err));
    struct token_row row = keyring_row_for(service->first_token, FIRST_USER, ROLE_ADMIN);
    TRY(token_table_insert(database, &row, err));
    tokens_admit(service, &row);
    log_info("the token %s of user '%s' is in %s", row.id, row.user, path);
    return WQ_OK;
}

static enum status open_at(struct service *service, struct database *database, const char *path,
                           struct error *err)
{
    char *token = service->first_token;
    TRY(token_table_get_plain(database, token, err));
    bool was_plain = *token;
    if (!was_plain)
        TRY(read_file(path, token, err));
    const struct token_row *row = keyring_find(&service->keyring, token);
    if (!row || row->role != ROLE_ADMIN) {
        if (!was_plain)
            secret_generate(token);
        TRY(issue(service, database, path, err));
    }
    return was_plain ? token_table_erase_plain(database, err) : WQ_OK;
}

enum status first_token_open(struct service *service, struct database *database, struct error *err)
{
    char *path = text_format("%s/" STATE_TOKEN_FILE, service->folder);
    enum status status = open_at(service, database, path, err);
    free(path);
    return status;
}
