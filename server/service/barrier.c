#include "server/service/barrier.h"

static enum status do_nothing(struct database *database, struct store_call *call, struct error *err)
{
    (void)database, (void)call, (void)err;
    return WQ_OK;
}

struct store_call barrier_call(void (*done)(struct store_call *, const struct error *failure))
{
    return (struct store_call){.run = do_nothing, .done = done, .lazy = true};
}
