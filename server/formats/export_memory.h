/* Some downloads hold memory that goes by the user's data, for as long as their client takes. This
 * keeps the sum within a quarter of the machine's. One that is alone may have any amount. */
#ifndef WARPQ_SERVER_FORMATS_EXPORT_MEMORY_H
#define WARPQ_SERVER_FORMATS_EXPORT_MEMORY_H

#include <stdint.h>

#include "proto/error.h"

/* WQ_BUSY unless a new download could have that much now. */
enum status export_memory_check(uint64_t bytes, struct error *err);

/* Makes what one download holds, which starts at 0, that much. To give some back never fails. */
enum status export_memory_hold(uint64_t *held, uint64_t bytes, struct error *err);
void export_memory_release(uint64_t *held);

#endif
