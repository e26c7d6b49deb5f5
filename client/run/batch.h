/* Runs all of a recipe's trials, and ends with their standings. */
#ifndef WARPQ_CLIENT_RUN_BATCH_H
#define WARPQ_CLIENT_RUN_BATCH_H

#include "client/run/saver.h"
#include "client/run/sender.h"
#include "client/verb.h"

/* One trial's failure stops no other. Whatever does stop the batch cancels its live jobs. */
void batch_run(struct verb *verb, struct sender *sender, const struct saver *saver,
               const struct recipe *recipe);

#endif
