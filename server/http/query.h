/* A request's query parameters. What these give back lives as long as the request. */
#ifndef WARPQ_SERVER_HTTP_QUERY_H
#define WARPQ_SERVER_HTTP_QUERY_H

#include "proto/arch.h"
#include "server/http/request.h"
#include "server/store/job_search.h"

enum { QUERY_MAX_WAIT_S = 86400, QUERY_DEFAULT_LIMIT = 100, QUERY_MAX_LIMIT = 1000 };

/* Refuses one that the route does not take: a misspelt filter must not match everything. */
enum status query_check_names(struct request *request, struct error *err);

/* NULL if it is absent or empty. */
const char *query_text(const struct request *request, const char *name);

/* These two leave their result alone if it is absent. */
enum status query_choice(const struct request *request, const char *name,
                         const char *const *choices, int *index, struct error *err);
enum status query_wait(const struct request *request, double *seconds, struct error *err);

/* Sets the request's `options`. */
enum status query_import_options(struct request *request, struct error *err);

/* Sets the request's `as_report`. */
enum status query_report(struct request *request, struct error *err);

/* Sets the request's `wish`. */
enum status query_export(struct request *request, struct error *err);

/* Whose things a listing is of, within the asker's scope; NULL for everybody's. */
enum status query_owner(const struct request *request, const char **owner, struct error *err);

enum status query_page(const struct request *request, struct page *page, struct error *err);
enum status query_job_filter(struct request *request, struct job_filter *filter, struct error *err);
enum status query_launch(const struct request *request, const struct arch **arch,
                         struct demand *demand, struct error *err);

#endif
