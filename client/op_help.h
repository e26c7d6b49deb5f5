/* What an op takes, from its descriptor and in the words of `warpq run`. */
#ifndef WARPQ_CLIENT_OP_HELP_H
#define WARPQ_CLIENT_OP_HELP_H

#include <stdio.h>

#include "proto/op.h"

void op_help_print(FILE *out, const struct op *op);

#endif
