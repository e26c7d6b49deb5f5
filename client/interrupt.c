#include "client/interrupt.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "proto/base.h"

static volatile sig_atomic_t caught;
static bool heeded;

static void note_signal(int number)
{
    caught = number;
}

void interrupt_catch(void)
{
    static const int numbers[] = {SIGINT, SIGTERM};
    const struct sigaction action = {.sa_handler = note_signal, .sa_flags = (int)SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction inherited;
        sigaction(numbers[i], &action, &inherited);
        /* A shell so shields its background jobs from Ctrl-C. */
        if (inherited.sa_handler == SIG_IGN)
            sigaction(numbers[i], &inherited, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
}

bool interrupt_is_pending(void)
{
    return caught && !heeded;
}

void interrupt_heed(void)
{
    heeded = caught;
}

bool interrupt_has_lost_reader(void)
{
    struct pollfd output = {.fd = STDOUT_FILENO};
    return ferror(stdout) && poll(&output, 1, 0) > 0 && (output.revents & (POLLERR | POLLHUP));
}

void interrupt_pass_on(void)
{
    fflush(NULL);
    if (caught)
        raise(caught);
    signal(SIGPIPE, SIG_DFL);
    if (interrupt_has_lost_reader())
        raise(SIGPIPE);
}
