#include "server/http/byte_range.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"

bool byte_range_scan_number(const char **at, uint64_t *number)
{
    char *end = NULL;
    if (!isdigit((unsigned char)**at))
        return false;
    *number = strtoull(*at, &end, 10);
    *at = end;
    return true;
}

bool byte_range_parse(const char *header, uint64_t total, struct range *range)
{
    static const char unit[] = "bytes=";
    if (!header || strncmp(header, unit, strlen(unit)) != 0)
        return false;
    const char *at = header + strlen(unit);
    uint64_t first = 0;
    uint64_t last = UINT64_MAX;
    bool has_first = byte_range_scan_number(&at, &first);
    if (*at++ != '-')
        return false;
    bool has_last = byte_range_scan_number(&at, &last);
    if (*at || last < first || (!has_first && !has_last))
        return false;
    if (has_first)
        *range = (struct range){first, first < total ? min_u64(last, total - 1) - first + 1 : 0};
    else
        *range = (struct range){total - min_u64(last, total), min_u64(last, total)};
    return true;
}

bool byte_range_parse_content(const char *header, struct range *range)
{
    static const char unit[] = "bytes ";
    if (!header || strncmp(header, unit, strlen(unit)) != 0)
        return false;
    const char *at = header + strlen(unit);
    uint64_t first = 0;
    uint64_t last = 0;
    if (!byte_range_scan_number(&at, &first) || *at++ != '-' || !byte_range_scan_number(&at, &last))
        return false;
    *range = (struct range){first, last - first + 1};
    return strcmp(at, "/*") == 0 && first <= last && last < UINT64_MAX;
}

char *byte_range_format(struct range range, uint64_t total)
{
    return text_format("bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64, range.first, range_end(range) - 1,
                       total);
}
