/* Tells a file's format by its first bytes. */
#ifndef WARPQ_SERVER_FORMATS_FORMAT_H
#define WARPQ_SERVER_FORMATS_FORMAT_H

#include "server/formats/reader.h"

struct format {
    const char *what; /* As in "the file is ...". */
    enum status (*read)(struct reading *reading, struct error *err);
};

/* One that has no reader is refused here, by name. The source is at its start, before and after. */
enum status format_detect(struct source *source, const struct format **format, struct error *err);

#endif
