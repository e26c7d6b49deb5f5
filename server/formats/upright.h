/* Writes a band of an image's stored rows to where its EXIF orientation shows them. */
#ifndef WARPQ_SERVER_FORMATS_UPRIGHT_H
#define WARPQ_SERVER_FORMATS_UPRIGHT_H

#include "server/formats/sink.h"

struct upright {
    uint64_t height, width, pixel_bytes; /* As stored. */
    int orientation;                     /* From 1 to 8. */
};

/* Whether stored rows are shown as columns. */
bool upright_swaps_axes(const struct upright *image);

enum status upright_write(const struct upright *image, const unsigned char *band, struct range rows,
                          struct sink *sink, struct error *err);

#endif
