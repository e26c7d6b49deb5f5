#include "worker/comm/gang.h"

#include "proto/base.h"
#include "proto/json.h"

enum status gang_from_task(const struct message *task, struct gang *gang, struct error *err)
{
    const json_t *ranks = json_member(task->head, "ranks");
    *gang = (struct gang){.member = (int)json_integer_at(task->head, "member"),
                          .members = (int)min_u64(json_array_size(ranks), GANG_MAX_MEMBERS)};
    text_copy(gang->attempt, sizeof gang->attempt, message_attempt(task));
    if (gang->member < 0 || gang->member >= gang->members)
        return FAIL(err, WQ_INTERNAL, "the task names no place in its gang");
    for (int m = 0; m < gang->members; m++)
        gang->ranks[m] = (int)json_integer_value(json_array_get(ranks, (size_t)m));
    return WQ_OK;
}
