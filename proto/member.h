/* Reads one member of an object in a user's request. An error points at that member. */
#ifndef WARPQ_PROTO_MEMBER_H
#define WARPQ_PROTO_MEMBER_H

#include "proto/names.h"

enum status member_text(const json_t *object, const char *key, const char **text,
                        struct error *err);

/* It must be one of `names`. */
enum status member_pick(const json_t *object, const char *key, const char *const *names, int *index,
                        struct error *err);

#endif
