/* Puts off the signals that would end us before we have cleaned up. SIGINT and SIGTERM become a
 * request to do so, and a second one ends us at once. SIGPIPE waits until the work is done. */
#ifndef WARPQ_CLIENT_INTERRUPT_H
#define WARPQ_CLIENT_INTERRUPT_H

#include <stdbool.h>

void interrupt_catch(void);

/* Whether one has come that nobody has heeded yet. */
bool interrupt_is_pending(void);

/* Lets the requests that clean up go through. */
void interrupt_heed(void);

/* Whether the standard output was cut short because nobody reads it any more, as after `| head`. */
bool interrupt_has_lost_reader(void);

/* If one came, dies of it, so that a shell's loop around us ends too. */
void interrupt_pass_on(void);

#endif
