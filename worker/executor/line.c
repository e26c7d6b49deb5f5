#include "worker/executor/line.h"

#include <string.h>

#include "proto/base.h"

enum status line_open(struct line *line, struct device *device, struct error *err)
{
    line->launcher_bell = BELL_INITIALIZER;
    line->closer_bell = BELL_INITIALIZER;
    pthread_mutex_init(&line->lock, NULL);
    void *memory = NULL;
    TRY(device->ops->alloc_staging(device, LINE_TRAYS * TRAY_BYTES, &memory, err));
    for (; line->tray_count < LINE_TRAYS; line->tray_count++)
        line->trays[line->tray_count] = (char *)memory + (uint64_t)line->tray_count * TRAY_BYTES;
    return WQ_OK;
}

static struct task **link_to(struct line *line, const struct task *task)
{
    struct task **link = &line->first;
    while (*link != task)
        link = &(*link)->next;
    return link;
}

static void append_closing(struct task **list, struct task *tasks)
{
    while (*list)
        list = &(*list)->next_closing;
    *list = tasks;
}

void line_add(struct line *line, struct task *task)
{
    pthread_mutex_lock(&line->lock);
    *link_to(line, NULL) = task;
    if (!line->next)
        line->next = task;
    line->waiting++;
    pthread_mutex_unlock(&line->lock);
    bell_ring(&line->launcher_bell);
    /* If it sleeps, it wakes while the task is launched. */
    if (line->closing == 0)
        bell_ring(&line->closer_bell);
}

/* Straight to the closer, since the main thread may be a long time with another. */
static void skip_launch(struct line *line, struct task *task)
{
    if (line->next == task)
        line->next = task->next;
    *link_to(line, task) = task->next;
    task->next = line->first;
    line->first = task;
    line->waiting--;
    line->closing++;
    append_closing(&line->handed, task);
}

bool line_cancel(struct line *line, const char *attempt)
{
    struct error why;
    error_set(&why, WQ_CANCELLED, "the task was called off");
    pthread_mutex_lock(&line->lock);
    struct task *task = line->first;
    bool waits = task == line->next;
    for (; task && strcmp(task->gang.attempt, attempt) != 0; task = task->next)
        waits |= task->next == line->next;
    if (task)
        fate_stop(&task->fate, &why);
    if (task && waits)
        skip_launch(line, task);
    bool is_current = task && task == line->current;
    pthread_mutex_unlock(&line->lock);
    bell_ring(&line->launcher_bell);
    bell_ring(&line->closer_bell);
    return is_current;
}

void line_ask(struct line *line, enum chore chore)
{
    line->chores |= chore;
    bell_ring(&line->launcher_bell);
}

struct task *line_take(struct line *line)
{
    pthread_mutex_lock(&line->lock);
    struct task *task = line->current = line->next;
    if (task) {
        line->next = task->next;
        line->waiting--;
    }
    pthread_mutex_unlock(&line->lock);
    return task;
}

void *line_take_tray(struct line *line)
{
    pthread_mutex_lock(&line->lock);
    void *tray = line->tray_count > 0 ? line->trays[--line->tray_count] : NULL;
    pthread_mutex_unlock(&line->lock);
    return tray;
}

void line_hand_over(struct line *line, struct task *task)
{
    pthread_mutex_lock(&line->lock);
    line->current = NULL;
    line->closing++;
    append_closing(&line->handed, task);
    pthread_mutex_unlock(&line->lock);
    bell_ring(&line->closer_bell);
}

void line_collect(struct line *line, struct task **list)
{
    pthread_mutex_lock(&line->lock);
    struct task *handed = line->handed;
    line->handed = NULL;
    pthread_mutex_unlock(&line->lock);
    append_closing(list, handed);
}

void line_remove(struct line *line, struct task *task)
{
    pthread_mutex_lock(&line->lock);
    *link_to(line, task) = task->next;
    if (task->tray.checks)
        line->trays[line->tray_count++] = task->tray.checks;
    line->closing--;
    pthread_mutex_unlock(&line->lock);
}

bool line_is_empty(struct line *line)
{
    pthread_mutex_lock(&line->lock);
    bool empty = !line->first;
    pthread_mutex_unlock(&line->lock);
    return empty;
}
