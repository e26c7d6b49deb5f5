/* How the users of one back end stand to each other.
 *
 * Each one's used time only ever grows, and the least goes first. The floor follows the least of
 * those who are left waiting, and whoever comes with less is raised to it. So time is owed only to
 * somebody who waited for it: being idle earns nothing, and using what nobody wanted costs nothing.
 */
#ifndef WARPQ_SERVER_CORE_CONTEST_H
#define WARPQ_SERVER_CORE_CONTEST_H

#include "server/core/queue.h"

struct cluster;

struct contest {
    double floor_s;
    double top_s;         /* The most that anybody has used. */
    struct usage *listed; /* All that have duties, and some that had. */

    /* Whether several users have had jobs queued of late. If not, there is nothing to be fair
     * about, and lines are as long as is best for one. */
    bool is_on;
    double ends_s;
    const struct usage *asker; /* The last that had a job queued, and when. */
    double asked_s;

    bool has_just_begun; /* The lines are as one user left them. */
};

/* The user is given a duty. */
void contest_list(struct contest *contest, struct usage *usage);

/* Brings every contest up to the cluster's time, with whatever has been queued since the last. */
void contests_advance(struct queue *queue, struct cluster *cluster);

/* One of the user's jobs is about to be placed. */
void contest_serve(struct cluster *cluster, enum backend backend, struct usage *usage);

/* Whether a contest is on, and has a job lined up. */
bool contests_have_lines(const struct cluster *cluster);

#endif
