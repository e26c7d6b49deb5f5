/* Turns SIGINT and SIGTERM into a request to clean up and end. A second one ends us at once. */
#ifndef WARPQ_CLIENT_INTERRUPT_H
#define WARPQ_CLIENT_INTERRUPT_H

#include <stdbool.h>

void interrupt_catch(void);

/* Whether one has come that nobody has heeded yet. */
bool interrupt_is_pending(void);

/* Lets the requests that clean up go through. */
void interrupt_heed(void);

/* If one came, dies of it, so that a shell's loop around us ends too. */
void interrupt_pass_on(void);

#endif
