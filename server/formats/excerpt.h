/* The start of a user's text, fit for a message. */
#ifndef WARPQ_SERVER_FORMATS_EXCERPT_H
#define WARPQ_SERVER_FORMATS_EXCERPT_H

#include <stddef.h>

struct excerpt {
    char text[64];
};

/* The result lasts for the calling expression. */
struct excerpt excerpt_of(const char *text, size_t length);

#endif
