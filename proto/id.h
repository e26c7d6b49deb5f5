/* Random names: ids, which are never reused, and secrets. Both are lower-case hexadecimal.
 * An id starts with the time, so that an index of a million of them changes only at its end. */
#ifndef WARPQ_PROTO_ID_H
#define WARPQ_PROTO_ID_H

#include <stdbool.h>

#define ID_SIZE 25     /* 32 bits of time, 64 random ones and a NUL */
#define SECRET_SIZE 65 /* 256 bits and a NUL */

void id_generate(char id[ID_SIZE]);
void secret_generate(char secret[SECRET_SIZE]);

/* For a `tsearch` tree whose keys are ids. */
int id_compare(const void *a, const void *b);

/* The time taken does not depend on where the two differ. */
bool secret_matches(const char secret[SECRET_SIZE], const char *offered);

#endif
