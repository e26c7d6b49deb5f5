/* Imports a fuzzer's input as a user's file, and checks what comes of it.
 *
 * A first line like "?dtype=int8&columns=a,b" is not part of the file, but gives the upload's
 * options. Among them, "gzip" packs the file and "utf16" widens it, since few mutations of such
 * bytes would get past the decoder. "twice" reads it with the shipped sizes as well as with the
 * small ones of server/formats/tuned.h, and requires the same outcome. */
#ifndef WARPQ_TESTS_FUZZ_FILES_H
#define WARPQ_TESTS_FUZZ_FILES_H

#include "server/formats/import_options.h"
#include "tests/fuzz/fuzz.h"

/* A file that lacks `mark`, if there is one, is passed over. That keeps a target to its own reader.
 */
int fuzz_import(const uint8_t *data, size_t size, const char *mark, enum import_as as);

#endif
