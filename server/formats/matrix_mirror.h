/* Completes a symmetric matrix of which a sink has the upper triangle, in bounded memory. */
#ifndef WARPQ_SERVER_FORMATS_MATRIX_MIRROR_H
#define WARPQ_SERVER_FORMATS_MATRIX_MIRROR_H

#include "server/formats/sink.h"

/* It is of float64 or an integer type. If it is `skew`, what was stored belongs below the diagonal,
 * and its opposite above. */
enum status matrix_mirror(struct sink *sink, bool skew, struct error *err);

#endif
