/* Prints a number so that it reads back exactly, as a double if it is a float of any width. */
#ifndef WARPQ_SERVER_FORMATS_NUMBER_TEXT_H
#define WARPQ_SERVER_FORMATS_NUMBER_TEXT_H

#include <stdio.h>

#include "proto/dtype.h"

/* A bool is 0 or 1. What is not finite is NaN, Infinity or -Infinity. */
void number_print(FILE *out, enum dtype_kind kind, union scalar value);

#endif
