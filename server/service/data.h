/* Requests about arrays and graphs that are stored: uploads and jobs' outputs. */
#ifndef WARPQ_SERVER_SERVICE_DATA_H
#define WARPQ_SERVER_SERVICE_DATA_H

#include "server/service/service.h"
#include "server/store/data_table.h"

void data_describe(struct asker *asker, const char *id);
void data_list(struct asker *asker, struct page page);
void data_delete(struct asker *asker, const char *id);

/* The row is deleted; this sees to its file and to the workers' copies. */
void data_discard(struct service *service, const struct data_row *row);
void data_discard_all(struct service *service, const struct data_rows *rows);

/* These deliver the array, open, so that deleting it cannot cut the download short. */
void data_open(struct asker *asker, const char *id);
void data_open_output(struct asker *asker, const char *job_id, const char *name);

/* Also one that was deleted, while it labels outputs. */
void data_open_graph(struct asker *asker, const char *id);

#endif
