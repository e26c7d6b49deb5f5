/* Reads Matrix Market: the dense form as an array, and the sparse one as a graph. */
#ifndef WARPQ_SERVER_FORMATS_MATRIX_MARKET_H
#define WARPQ_SERVER_FORMATS_MATRIX_MARKET_H

#include "server/formats/reader.h"
#include "server/formats/text_lines.h"

/* Reads on to the banner, if one stands among the first lines and above every number. */
enum status matrix_market_find(struct lines *lines, bool *found, struct error *err);

/* `lines` is at the banner. */
enum status matrix_market_read(struct reading *reading, struct lines *lines, struct error *err);

#endif
