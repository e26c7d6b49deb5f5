/* The API's replies as text for people: what `format=text` gives, and what the client prints. */
#ifndef WARPQ_PROTO_REPORT_H
#define WARPQ_PROTO_REPORT_H

#include <jansson.h>

enum report_kind {
    REPORT_JOB,  /* One job, or each of a submitted list, in full. */
    REPORT_JOBS, /* A listing. */
    REPORT_WORKERS,
    REPORT_DATA, /* A listing, or one upload or output. */
    REPORT_OPS,
    REPORT_TOKENS,
    REPORT_USERS,
};

/* It holds no character that steers a terminal. The caller frees it. */
char *report_print(enum report_kind kind, const json_t *reply);

/* What an upload holds, such as "uint8 [600, 800, 3]". The caller frees it. */
char *report_content(const json_t *data);

#endif
