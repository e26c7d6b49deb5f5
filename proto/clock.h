/* The two clocks: one for dates, one for durations. */
#ifndef WARPQ_PROTO_CLOCK_H
#define WARPQ_PROTO_CLOCK_H

#include <stdint.h>

#define CLOCK_TEXT_SIZE 32

int64_t clock_wall_us(void);
uint64_t clock_steady_ns(void);

/* RFC 3339 in UTC, with microseconds. Returns `text`. */
const char *clock_format(int64_t wall_us, char text[CLOCK_TEXT_SIZE]);

#endif
