#include "proto/id.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/clock.h"

static void random_hex(char *text, size_t size)
{
    if (getentropy(text, size - 1) != 0)
        abort();
    for (size_t i = 0; i + 1 < size; i++)
        text[i] = "0123456789abcdef"[text[i] & 15];
    text[size - 1] = '\0';
}

void id_generate(char id[ID_SIZE])
{
    enum { TIME_DIGITS = 8, TICK_US = 1 << 16 };
    snprintf(id, ID_SIZE, "%08" PRIx32, (uint32_t)(clock_wall_us() / TICK_US));
    random_hex(id + TIME_DIGITS, ID_SIZE - TIME_DIGITS);
}

int id_compare(const void *a, const void *b)
{
    return strcmp(a, b);
}

void secret_generate(char secret[SECRET_SIZE])
{
    random_hex(secret, SECRET_SIZE);
}

bool secret_matches(const char secret[SECRET_SIZE], const char *offered)
{
    if (strlen(offered) != SECRET_SIZE - 1)
        return false;
    volatile int difference = 0;
    for (size_t i = 0; i < SECRET_SIZE - 1; i++)
        difference |= secret[i] ^ offered[i];
    return difference == 0;
}
