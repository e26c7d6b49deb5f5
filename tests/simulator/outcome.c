#include "tests/simulator/outcome.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/ops.h"
#include "proto/base.h"
#include "proto/figures.h"
#include "proto/json.h"
#include "proto/work.h"

static const struct {
    struct tally tally;
    struct kernel_tally kernel;
} tallies = {{.transfer_bytes = {48, 24}, .transfer_seconds = {2e-6, 2e-6}, .kernel_count = 1},
             {"saxpy", "simulated", 1, 2e-6, 72, 6, 1, NAN}};

static const char metrics[] =
    "{\"overlap\":0.0,\"transport\":null,\"unmeasured\":\"the worker is simulated\","
    "\"unprofiled\":null,\"stages\":{\"read_s\":0.0,\"copy_in_s\":2.222e-6,\"kernels_s\":2.222e-6,"
    "\"copy_out_s\":2.222e-6,\"write_s\":0.0},\"transfers\":{\"h2d\":{\"bytes\":48,"
    "\"seconds\":2.222e-6},\"d2h\":{\"bytes\":24,\"seconds\":2.222e-6},\"peer\":{\"bytes\":0,"
    "\"seconds\":0.0}},\"cache\":{\"hits\":0,\"misses\":0},\"kernels\":[{\"name\":\"simulated\","
    "\"op\":\"saxpy\",\"step\":null,\"rank\":0,\"launches\":1,\"seconds\":2.222e-6,"
    "\"grid\":[1,1,1],\"block\":[256,1,1],\"registers\":32,\"shared_bytes\":0,\"local_bytes\":0,"
    "\"cooperative\":false,\"occupancy\":{\"theoretical\":1.0,\"limiter\":\"warps\","
    "\"blocks_per_sm\":8,\"achieved\":null},\"bytes\":72,\"bytes_from\":\"shapes\",\"flops\":6,"
    "\"bytes_per_s\":32403240.3,\"bandwidth_fraction\":9.66685e-6,\"bound\":\"latency\","
    "\"counters\":null,\"advice\":[]}]}";

static const char trace[] =
    "{\"origin_us\":1000000000000000,\"spans\":[[1,0,1111,1,24],[1,4444,1111,1,24],"
    "[2,11111,2222,1,0,\"simulated\"],[3,22222,2222,1,24]]}";

/* Of this member's rows of every output. */
static enum status count_output_bytes(const struct message *task, const struct plan *plan,
                                      size_t *bytes, struct error *err)
{
    int member = (int)json_integer_at(task->head, "member");
    int members = (int)json_array_size(json_member(task->head, "ranks"));
    for (size_t o = 0; o < plan->output_count; o++) {
        const struct shape *shape = &plan->arrays[plan->outputs[o].array].shape;
        if (!shape_is_small(shape))
            return FAIL(err, WQ_TOO_LARGE, "a simulated worker writes no files, and '%s' needs one",
                        plan->outputs[o].name);
        *bytes += shape_share_bytes(shape, member, members).count;
    }
    return WQ_OK;
}

enum status outcome_send(int fd, const struct message *task, struct error *err)
{
    struct job_spec spec = {0};
    size_t size = sizeof tallies + sizeof metrics + sizeof trace;
    enum status status = work_unpack(task->blob, task->blob_bytes, op_table, &spec, err);
    if (status == WQ_OK)
        status = count_output_bytes(task, &spec.plan, &size, err);
    spec_release(&spec);
    if (status != WQ_OK)
        return message_send(fd, message_failure(message_attempt(task), err), NULL, 0, err);

    char *blob = alloc_zeroed(1, size);
    memcpy(mempcpy(mempcpy(blob, &tallies, sizeof tallies), metrics, sizeof metrics), trace,
           sizeof trace);
    status = message_send(fd, message_head("done", message_attempt(task)), blob, size, err);
    free(blob);
    return status;
}
