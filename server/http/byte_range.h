/* HTTP's ranges of bytes. */
#ifndef WARPQ_SERVER_HTTP_BYTE_RANGE_H
#define WARPQ_SERVER_HTTP_BYTE_RANGE_H

#include "proto/shape.h"

/* Reads digits, and moves past them. False if there are none. */
bool byte_range_scan_number(const char **at, uint64_t *number);

/* Of a Range header, which may be NULL. True for one well-formed range, which may then hold no
 * bytes. RFC 9110 lets us ignore the rest. */
bool byte_range_parse(const char *header, uint64_t total, struct range *range);

/* Of a Content-Range header that leaves the total open, or NULL. */
bool byte_range_parse_content(const char *header, struct range *range);

/* A Content-Range header's value, which the caller frees. */
char *byte_range_format(struct range range, uint64_t total);

#endif
