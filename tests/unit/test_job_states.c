/* The daemon's service, with its store, between users and workers that act at random. After every
 * event each job is compared with a model, which knows only the documented rules and the messages
 * that the workers were sent. */
#include "tests/unit/seeds.h"

#include <ftw.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/figures.h"
#include "proto/json.h"
#include "server/service/dispatch.h"
#include "server/service/jobs.h"
#include "server/service/startup.h"
#include "server/service/submit.h"
#include "server/service/worker.h"

enum { JOBS = 40, WORKERS = 4, MAX_TASKS = 4 * JOBS };

struct request {
    struct asker asker;
    int answers;
    json_t *answer;
};

struct model {
    const struct model *parent;
    struct request end; /* Which waits for it. */
    int gpus;
    enum job_state state;
    enum status code;
    int attempts, losses;
    char id[ID_SIZE];

    /* The attempt that counts, if any. */
    char attempt[ID_SIZE];
    int sent, unfinished;
    enum status failure;
    enum { OPEN, CHARGED, EXCUSED } blame;
};

struct task {
    char attempt[ID_SIZE];
    struct model *job;
    bool cancelled;
};

struct mock {
    struct channel *channel; /* NULL while it is not connected. */
    void *worker;
    int fd;
    bool leaving;
    struct task line[MAX_TASKS];
    int tasks;
    json_t *inbox; /* The heads of messages that the model has not heard yet. */
};

static struct service service;
static struct mock mocks[WORKERS];
static struct model jobs[JOBS];
static int job_count;
static size_t news; /* Messages and answers. */

/* The model. */

static bool is_live(const struct model *job)
{
    return job->state == JOB_QUEUED || job->state == JOB_RUNNING;
}

static bool counts(const struct task *task)
{
    return strcmp(task->attempt, task->job->attempt) == 0;
}

static void model_end(struct model *job, enum job_state state, enum status code)
{
    assert_true(is_live(job));
    job->state = state;
    job->code = code;
    job->attempt[0] = '\0';
    for (struct model *child = jobs; child < jobs + job_count; child++)
        if (child->parent == job && is_live(child) && state != JOB_SUCCEEDED)
            model_end(child, JOB_FAILED, WQ_DEPENDENCY_FAILED);
}

static void model_begin(const struct task *task)
{
    if (counts(task) && task->job->state == JOB_QUEUED) {
        task->job->state = JOB_RUNNING;
        task->job->attempts++;
    }
}

static void model_blame(const struct task *task, bool is_charged)
{
    if (counts(task) && task->job->blame == OPEN)
        task->job->blame = is_charged ? CHARGED : EXCUSED;
}

static void model_conclude(struct model *job)
{
    job->attempt[0] = '\0';
    bool is_charged = job->state == JOB_RUNNING && job->blame == CHARGED;
    if (job->failure == WQ_OK) {
        model_end(job, JOB_SUCCEEDED, WQ_OK);
    } else if (job->failure != WQ_WORKER_LOST || (is_charged && job->losses == 2)) {
        model_end(job, JOB_FAILED, job->failure);
    } else {
        job->attempts -= job->state == JOB_RUNNING && !is_charged;
        job->losses += is_charged;
        job->state = JOB_QUEUED;
    }
}

static void model_finish(struct mock *mock, int index, enum status status)
{
    struct task task = mock->line[index];
    memmove(&mock->line[index], &mock->line[index + 1],
            (size_t)(--mock->tasks - index) * sizeof task);
    if (!counts(&task))
        return;
    if (task.job->failure == WQ_OK || status == WQ_KERNEL_FAULT)
        task.job->failure = status;
    if (--task.job->unfinished == 0)
        model_conclude(task.job);
}

static bool is_called_off(const struct mock *mock, const char *attempt)
{
    bool found = false;
    for (size_t i = 0; i < json_array_size(mock->inbox); i++) {
        const struct message message = {.head = json_array_get(mock->inbox, i)};
        found |= message_is(&message, "cancel") && strcmp(message_attempt(&message), attempt) == 0;
    }
    return found;
}

/* Inboxes are heard in no order, so a task that is already recalled must not hide the next. */
static void model_hear_task(struct mock *mock, const json_t *head, const char *attempt)
{
    struct model *job = jobs;
    while (job < jobs + job_count - 1 && strcmp(job->id, json_text_at(head, "job")) != 0)
        job++;
    if (strcmp(job->attempt, attempt) != 0 && !is_called_off(mock, attempt)) {
        assert_int_equal(job->state, JOB_QUEUED);
        assert_true(!job->parent || job->parent->state == JOB_SUCCEEDED);
        text_copy(job->attempt, ID_SIZE, attempt);
        job->sent = 0;
        job->unfinished = job->gpus;
        job->failure = WQ_OK;
        job->blame = OPEN;
    }
    job->sent += strcmp(job->attempt, attempt) == 0;
    assert_true(!mock->leaving && mock->tasks < MAX_TASKS);
    assert_true(mock->tasks == 0 || (job->gpus == 1 && mock->line[0].job->gpus == 1));
    struct task *task = &mock->line[mock->tasks++];
    *task = (struct task){.job = job};
    text_copy(task->attempt, ID_SIZE, attempt);
    if (mock->tasks == 1)
        model_begin(task);
}

/* Unless the job has failed or was cancelled, it is a recall, which only a queued job may get. */
static void model_hear_cancel(struct mock *mock, const char *attempt)
{
    for (struct task *task = mock->line; task < mock->line + mock->tasks; task++) {
        if (strcmp(task->attempt, attempt) != 0)
            continue;
        task->cancelled = true;
        if (counts(task) && task->job->failure == WQ_OK) {
            assert_int_equal(task->job->state, JOB_QUEUED);
            task->job->attempt[0] = '\0';
        }
    }
}

static void model_hear_inbox(struct mock *mock)
{
    for (size_t i = 0; i < json_array_size(mock->inbox); i++) {
        const struct message message = {.head = json_array_get(mock->inbox, i)};
        if (message_is(&message, "task"))
            model_hear_task(mock, message.head, message_attempt(&message));
        else if (message_is(&message, "cancel"))
            model_hear_cancel(mock, message_attempt(&message));
    }
    json_array_clear(mock->inbox);
}

/* The daemon. */

static void read_messages(struct mock *mock)
{
    struct message message;
    struct error err;
    while (mock->channel && poll(&(struct pollfd){mock->fd, POLLIN, 0}, 1, 0) == 1 &&
           message_receive(mock->fd, &message, &err) == WQ_OK) {
        json_array_append(mock->inbox, message.head);
        message_release(&message);
        news++;
    }
}

struct barrier {
    struct store_call call;
    bool is_passed;
};

static enum status do_nothing(struct database *database, struct store_call *call, struct error *err)
{
    (void)database, (void)call, (void)err;
    return WQ_OK;
}

static void pass_barrier(struct store_call *call, const struct error *failure)
{
    assert_null(failure);
    CONTAINER_OF(call, struct barrier, call)->is_passed = true;
}

/* Until it has done all that follows from the last event. */
static void settle(void)
{
    for (size_t before = SIZE_MAX; before != news;) {
        before = news;
        struct barrier barrier = {{.run = do_nothing, .done = pass_barrier, .lazy = true}, false};
        store_submit(&service.store, &barrier.call);
        while (!barrier.is_passed)
            uv_run(service.loop, UV_RUN_ONCE);
        uv_run(service.loop, UV_RUN_NOWAIT);
        for (int w = 0; w < WORKERS; w++)
            read_messages(&mocks[w]);
    }
    for (int w = 0; w < WORKERS; w++)
        model_hear_inbox(&mocks[w]);
}

static void on_answer(struct asker *asker, const struct error *failure, char *text)
{
    struct request *request = CONTAINER_OF(asker, struct request, asker);
    if (failure)
        fail_msg("%s", failure->message);
    request->answer = json_loads(text, 0, NULL);
    request->answers++;
    news++;
    free(text);
}

static struct asker *ask_as(struct request *request, const char *name)
{
    struct user *user = users_get(&service, name);
    *request = (struct request){{.service = &service,
                                 .user = user,
                                 .role = ROLE_ADMIN,
                                 .owner = user->name,
                                 .answer = on_answer},
                                0,
                                NULL};
    return &request->asker;
}

static json_t *await_answer(const struct request *request)
{
    while (request->answers == 0)
        uv_run(service.loop, UV_RUN_ONCE);
    return request->answer;
}

static void check_reply(const struct model *job, const json_t *reply)
{
    assert_string_equal(json_text_at(reply, "state"), job_state_names[job->state]);
    assert_int_equal(json_integer_at(reply, "attempts"), job->attempts);
    assert_int_equal(json_object_size(json_member(reply, "outputs")), job->state == JOB_SUCCEEDED);
    const json_t *error = json_member(reply, "error");
    assert_int_equal(error ? status_from_code(json_text_at(error, "code")) : WQ_OK, job->code);
}

static void check_job(const struct model *job)
{
    const struct job *live = job_find(&service, NULL, job->id);
    assert_int_equal(live != NULL, is_live(job));
    assert_int_equal(job->end.answers, !is_live(job));
    assert_true(!*job->attempt || job->sent == job->gpus);
    if (!live) {
        check_reply(job, job->end.answer);
        return;
    }
    assert_int_equal(live->record.state, job->state);
    assert_int_equal(live->record.attempts, job->attempts);
    assert_int_equal(live->record.losses, job->losses);
    assert_int_equal(live->record.workers != NULL, job->state == JOB_RUNNING);
    assert_int_equal(live->attempt != NULL, *job->attempt != '\0');
}

/* The events. */

static void submit_job(void)
{
    struct model *job = &jobs[job_count];
    *job = (struct model){.gpus = random_below(4) ? 1 : random_in(2, 3)};
    if (job_count > 0 && random_below(5) == 0)
        job->parent = &jobs[random_below((uint64_t)job_count)];
    if (job->parent && !is_live(job->parent))
        job->parent = NULL;
    json_t *input = job->parent ? json_pack("{s:s}", "job", job->parent->id) : json_pack("[i]", 1);
    char *body = json_take_text(json_pack("{s:s, s:{s:o}, s:i, s:i}", "op", "reduce", "inputs", "x",
                                          input, "gpus", job->gpus, "priority", random_in(0, 1)));
    struct request request;
    submit_jobs(ask_as(&request, random_below(2) ? "ann" : "bob"), body, strlen(body),
                (struct submit_terms){0});
    text_copy(job->id, ID_SIZE, json_text_at(await_answer(&request), "id"));
    job_count++;
    jobs_get(ask_as(&job->end, "ann"), job->id, INFINITY);
    json_decref(request.answer);
    free(body);
}

static void cancel_job(struct model *job)
{
    if (is_live(job))
        model_end(job, JOB_CANCELLED, WQ_OK);
    struct request request;
    jobs_cancel(ask_as(&request, "ann"), job->id);
    check_reply(job, await_answer(&request));
    json_decref(request.answer);
}

static void say(const struct mock *mock, json_t *head, const void *blob, size_t blob_bytes)
{
    struct message message = {.head = head, .blob = blob, .blob_bytes = blob_bytes};
    service.link.on_message(mock->worker, &message);
    json_decref(head);
}

static void leave(struct mock *mock, const char *reason)
{
    service.link.on_leave(mock->worker, reason);
    mock->worker = NULL;
}

static void on_close(void *owner, const char *reason)
{
    struct mock *mock = owner;
    assert_int_equal(mock->tasks, 0);
    if (mock->worker)
        leave(mock, reason);
    close(mock->fd);
    json_decref(mock->inbox);
    *mock = (struct mock){0};
    news++;
}

static void kill_worker(struct mock *mock)
{
    for (int index = mock->tasks - 1; index >= 0; index--) {
        model_blame(&mock->line[index], index == 0);
        model_finish(mock, index, WQ_WORKER_LOST);
    }
    channel_close(mock->channel, "killed");
    leave(mock, "killed");
}

static void join(struct mock *mock)
{
    static const struct channel_events events = {.on_close = on_close};
    int fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
    mock->fd = fds[0];
    mock->inbox = json_array();
    mock->channel = channel_new(service.loop, CHANNEL_PIPE, &events, mock);
    uv_pipe_open((uv_pipe_t *)channel_stream(mock->channel), fds[1]);
    channel_start(mock->channel);
    json_t *identity =
        json_pack("{s:o, s:s, s:i, s:s, s:s}", "id", json_sprintf("p-%td", mock - mocks), "pool",
                  "p", "rank", (int)(mock - mocks), "host", "here", "backend", "cpu");
    struct error err;
    assert_ok(service.link.on_join(&service.link, mock->channel, identity, &mock->worker, &err),
              &err);
    json_decref(identity);
    say(mock, json_pack("{s:s, s:b}", "type", "status", "ready", true), NULL, 0);
}

static void drain(struct mock *mock)
{
    mock->leaving = true;
    for (int index = 0; index < mock->tasks; index++)
        model_blame(&mock->line[index], false);
    say(mock, message_head("leaving", NULL), NULL, 0);
}

static void report(struct mock *mock, int index, enum status status)
{
    static const struct {
        struct tally tally;
        char rest[64]; /* Metrics, a trace, and room for the output. */
    } figures = {.rest = "{\"overlap\":0}\0{\"origin_us\":1,\"spans\":[]}"};
    const struct task *task = &mock->line[index];
    struct error failure;
    error_set(&failure, status, "as the test has it");
    json_t *head = status == WQ_OK ? message_head("done", task->attempt)
                                   : message_failure(task->attempt, &failure);
    model_begin(task);
    if (status == WQ_WORKER_LOST) {
        json_object_set_new(head, "died", json_true());
        model_blame(task, true);
    }
    model_finish(mock, index, status);
    if (mock->tasks > 0)
        model_begin(mock->line);
    say(mock, head, &figures, status == WQ_OK ? sizeof figures : 0);
}

/* A task that was called off may have ended in any way before the worker heard. */
static void work(struct mock *mock)
{
    static const enum status outcomes[] = {WQ_OK,          WQ_OK,           WQ_OK,
                                           WQ_OK,          WQ_KERNEL_FAULT, WQ_WORKER_LOST,
                                           WQ_WORKER_LOST, WQ_WORKER_LOST};
    int index = random_below(3) ? 0 : random_in(0, mock->tasks - 1);
    const struct task *task = &mock->line[index];
    if (random_below(5) == 0) {
        model_begin(task);
        say(mock, message_head("began", task->attempt), NULL, 0);
    } else if (task->cancelled && random_below(2)) {
        report(mock, index, WQ_CANCELLED);
    } else {
        report(mock, index, outcomes[random_below(COUNT_OF(outcomes))]);
    }
}

static void disturb(struct mock *mock)
{
    uint64_t luck = random_below(100);
    if (luck < 25 && job_count < JOBS)
        submit_job();
    else if (luck >= 25 && luck < 28 && job_count > 0)
        cancel_job(&jobs[random_below((uint64_t)job_count)]);
    else if (!mock->channel)
        join(mock);
    else if (luck >= 94)
        kill_worker(mock);
    else if (luck >= 91)
        drain(mock);
    else if (mock->tasks > 0)
        work(mock);
}

static bool check_jobs(void)
{
    bool any_is_live = false;
    for (const struct model *job = jobs; job < jobs + job_count; job++) {
        check_job(job);
        any_is_live |= is_live(job);
    }
    return any_is_live;
}

/* After a failure, the model and the daemon no longer agree on what there is to clear. */
static int clear_jobs(void **state)
{
    for (int w = 0; w < WORKERS && !state; w++)
        if (mocks[w].channel)
            kill_worker(&mocks[w]);
    if (!state)
        settle();
    while (job_count > 0)
        json_decref(jobs[--job_count].end.answer);
    return 0;
}

PROPERTY(every_job_moves_by_the_rules_and_ends_once, 12, clear_jobs)
{
    for (int events = 0; check_jobs() || job_count < JOBS; events++) {
        assert_true(events < 100 * JOBS);
        disturb(&mocks[random_below(WORKERS)]);
        settle();
    }
    for (const struct model *job = jobs; job < jobs + job_count; job++) {
        struct request request;
        jobs_get(ask_as(&request, "ann"), job->id, 0);
        check_reply(job, await_answer(&request));
        json_decref(request.answer);
    }
    assert_int_equal(users_get(&service, "ann")->live_jobs + users_get(&service, "bob")->live_jobs,
                     0);
}

static int start_service(void **state)
{
    static char folder[] = "/tmp/warpq-test-XXXXXX";
    assert_non_null(*state = mkdtemp(folder));
    service.loop = uv_default_loop();
    service.settings = (struct settings){.state = folder,
                                         .max_waits = 2 * (int64_t)JOBS,
                                         .max_timeout_s = INFINITY,
                                         .max_queue_bytes = MIB(1),
                                         .keep_for_s = KEEP_FOR_UNSET,
                                         .keep_bytes = KEEP_BYTES_UNSET};
    struct error err;
    lanes_init(service.lanes, service.loop);
    assert_ok(startup_claim_folder(&service, &err), &err);
    dispatch_init(&service);
    assert_ok(startup_open_state(&service, &err), &err);
    workers_attach(&service);
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *at)
{
    (void)status, (void)kind, (void)at;
    return remove(path);
}

static int stop_service(void **state)
{
    store_stop(&service.store);
    return nftw(*state, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_EACH_SEED(every_job_moves_by_the_rules_and_ends_once),
    };
    return cmocka_run_group_tests(tests, start_service, stop_service);
}
