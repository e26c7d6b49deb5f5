/* Sizes that decide how fast a file is read, and never what comes of it. The fuzzers' files are too
 * small to reach them, so their build can switch to small ones, and compare the results. */
#ifndef WARPQ_SERVER_FORMATS_TUNED_H
#define WARPQ_SERVER_FORMATS_TUNED_H

#include <stdbool.h>
#include <stddef.h>

extern bool tuned_small; /* Only the fuzzers define it. */

#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
#define TUNED(size, small) (tuned_small ? (size_t)(small) : (size_t)(size))
#else
#define TUNED(size, small) ((size_t)(size))
#endif

#endif
