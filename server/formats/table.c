#include "server/formats/reader.h"

enum status table_read(struct reading *reading, struct error *err)
{
    (void)reading;
    return FAIL(err, WQ_INVALID, "the file is in no format that warpq reads");
}
