/* The headers Range and Content-Range. */
#include <stdlib.h>

#include "server/http/byte_range.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint64_t totals[] = {0, 1, 1000, INT64_MAX};
    char *header = fuzz_text(data, size);
    struct range range;
    for (size_t i = 0; i < COUNT_OF(totals); i++)
        if (byte_range_parse(header, totals[i], &range) && range.count > 0)
            REQUIRE(range.first < totals[i] && range.count <= totals[i] - range.first);
    if (byte_range_parse_content(header, &range))
        REQUIRE(range_end(range) > range.first);
    free(header);
    return 0;
}
