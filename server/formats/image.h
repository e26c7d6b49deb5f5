/* What the readers of images share. */
#ifndef WARPQ_SERVER_FORMATS_IMAGE_H
#define WARPQ_SERVER_FORMATS_IMAGE_H

#include "proto/base.h"
#include "server/formats/reader.h"
#include "server/formats/tuned.h"

/* A reader holds a band of whole rows, of about this size or one row. */
#define IMAGE_BAND_BYTES TUNED(MIB(1), 16)
#define IMAGE_MAX_WIDTH 1000000

/* Sets the sink's shape to what a header promises, or refuses it. One channel makes a matrix. */
enum status image_promise(struct sink *sink, uint64_t height, uint64_t width, uint64_t channels,
                          enum dtype dtype, struct error *err);

/* Samples are never scaled, so this warns if white is not the largest value of their type. */
void image_note_white(struct reading *reading, uint64_t white);

#endif
