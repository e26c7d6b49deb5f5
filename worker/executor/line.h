/* The tasks in an executor's hands. Each passes through three threads: the intake reads and plans
 * it, the main thread queues its work on the device, and the closer sees it end and reports. The
 * main thread takes them strictly in order; they may end in any. */
#ifndef WARPQ_WORKER_EXECUTOR_LINE_H
#define WARPQ_WORKER_EXECUTOR_LINE_H

#include "proto/base.h"
#include "worker/executor/task.h"

/* So many tasks can have begun and not yet been reported. */
#define LINE_TRAYS 64
#define TRAY_BYTES KIB(192)

/* What the rank may ask of the main thread, between tasks. */
enum chore {
    CHORE_TRIM = 1,    /* It only wakes it: when idle it announces and trims the depot unasked. */
    CHORE_EASE = 2,    /* Empty the depot if the device is crowded. */
    CHORE_RELEASE = 4, /* Empty it, and say so. */
    CHORE_QUIT = 8
};

struct line {
    struct bell launcher_bell, closer_bell;
    atomic_uint chores;
    atomic_int waiting; /* Tasks that the main thread has not taken yet, */
    atomic_int closing; /* and those that it is done with. */

    pthread_mutex_t lock; /* Of all below. */
    struct task *first;   /* All, in the order that they came. */
    struct task *next;    /* The first that waits; all after it do. */
    struct task *current; /* The main thread's. */
    struct task *handed;  /* For the closer to take, in order. */
    void *trays[LINE_TRAYS];
    int tray_count;
};

enum status line_open(struct line *line, struct device *device, struct error *err);

/* The intake's. The second is true if the main thread has the task, and so may await a word. */
void line_add(struct line *line, struct task *task);
bool line_cancel(struct line *line, const char *attempt);
void line_ask(struct line *line, enum chore chore);

/* The main thread's. The first two give NULL if there is none. */
struct task *line_take(struct line *line);
void *line_take_tray(struct line *line);
void line_hand_over(struct line *line, struct task *task);

/* The closer's. The first appends the tasks that it has not had yet to its own list. */
void line_collect(struct line *line, struct task **list);
void line_remove(struct line *line, struct task *task);
bool line_is_empty(struct line *line);

#endif
