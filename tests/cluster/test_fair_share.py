"""Users against each other, and against their quota of run time. Simulated workers with `--hold`
keep each job until it is cancelled, so that the order of starts is certain."""

import itertools
import time

import pytest

from harness import Service, freeze, thaw, until
from pools import cancel
from simulation import simulated
from user_jobs import cuda

JOB = {"op": "fill", "params": {"shape": [1]}}
DAY_S = 86400


def running(user):
    return [job["id"] for job in user.get("/v1/jobs?state=running")["jobs"]]


def test_a_job_is_next_though_another_user_has_100000_of_top_priority(daemon):
    ann, bob = daemon.user("ann"), daemon.user("bob")
    with simulated(daemon, "--hold", gpus=1):
        first = ann.submit({**JOB, "priority": 1000})
        for _ in range(10):
            reply = ann.request("POST", "/v1/jobs", [{**JOB, "priority": 1000}] * 10_000)
            assert reply.status == 201
        late = bob.submit({**JOB, "priority": -1000})
        assert running(daemon) == [first]
        cancel(ann, first)
        assert until(lambda: running(daemon), "the next job") == [late]
        assert ann.get("/v1/jobs?limit=1")["counts"]["queued"] == 100_000


def test_a_real_workers_line_makes_way_for_another_user_at_no_cost_in_attempts(service):
    (worker,) = service.start_pool(1)
    ann, bob = service.user("ann"), service.user("bob")
    freeze(worker)
    heavy = ann.submit_all([{**JOB, "priority": 9}] * 40)
    until(lambda: used_s(ann) > 0.1, "ann's first job to be overdue")
    light = bob.submit(JOB)
    thaw(worker)
    ended = [ann.wait(job_id) for job_id in heavy]
    ended.insert(1, bob.wait(light))
    assert {(job["state"], job["attempts"]) for job in ended} == {("succeeded", 1)}
    assert ended[1]["started_at"] <= min(job["started_at"] for job in ended[2:])


def test_workers_are_dealt_out_evenly(daemon):
    users = [daemon.user(name) for name in ("ann", "bob", "cat")]
    for priority, user in enumerate(users):
        user.submit_all([{**JOB, "priority": priority, "profile": True}] * 20)
    with simulated(daemon, "--hold", gpus=6):
        until(lambda: len(running(daemon)) == 6, "every worker to be busy")
        assert [len(running(user)) for user in users] == [2, 2, 2]


def test_two_users_kernels_do_not_alternate_at_one_worker(daemon):
    kernel = cuda("__global__ void k() {}", threads=[1])
    for name in ("ann", "bob"):
        daemon.user(name).submit_all([{**kernel, "labels": {"by": name}}] * 50)
    with simulated(daemon, "--task-ms", 2, gpus=1):
        jobs = daemon.get("/v1/jobs?wait=60")["jobs"]
    assert [job["state"] for job in jobs] == ["succeeded"] * 100
    owners = [job["labels"]["by"] for job in sorted(jobs, key=lambda job: job["started_at"])]
    assert len(list(itertools.groupby(owners))) <= 10


def used_s(user):
    return user.get("/v1/users")["users"][0]["used"]["run_s"]


def set_quota(service, user, run_s):
    service.expect(200, "PUT", f"/v1/users/{user.name}/quota", {"run_s": run_s})


def reason(user, job_id):
    return (user.job(job_id)["reason"] or {}).get("code")


@pytest.fixture
def one_day():
    """The test must not straddle midnight."""
    until(lambda: time.time() % DAY_S < DAY_S - 30, "a new day")


def test_a_spent_quota_holds_that_users_jobs_and_refuses_more(tmp_path, one_day):
    with (
        Service(tmp_path, daemon_flags=["--quota-run-time", "1"]) as service,
        simulated(service, "--hold", gpus=2),
    ):
        ann, bob = service.user("ann"), service.user("bob")
        set_quota(service, bob, 0)
        first, second, lined_up, gang = ann.submit_all([JOB] * 3 + [{**JOB, "gpus": 2}])
        until(lambda: reason(ann, gang) == "quota", "the quota to be spent")
        assert sorted(running(ann)) == sorted([first, second])
        assert "the quota is 1; it renews at " in ann.job(lined_up)["reason"]["message"]

        reply = ann.request("POST", "/v1/jobs", JOB)
        assert (reply.status, reply.json["error"]["code"]) == (429, "quota")
        assert int(reply.headers["Retry-After"]) == pytest.approx(-time.time() % DAY_S, abs=30)

        cancel(ann, first, second)
        others = bob.submit_all([JOB] * 2)
        until(lambda: len(running(bob)) == 2, "bob's jobs")
        assert running(ann) == []

        cancel(bob, *others)
        set_quota(service, ann, 3600)
        ann.await_start(lined_up)
        assert (ann.job(lined_up)["attempts"], reason(ann, gang)) == (1, "workers_busy")


@pytest.mark.parametrize("stop", ["terminate", "kill"])
def test_run_time_outlasts_its_jobs_and_the_daemon(daemon, one_day, stop):
    ann = daemon.user("ann")
    with simulated(daemon, "--hold", gpus=4):
        began = time.monotonic()
        gang, waiting = ann.submit_all([{**JOB, "gpus": 4}, {**JOB, "gpus": 5}])
        ann.await_start(gang)
        started = time.monotonic()
        until(lambda: used_s(ann) > 1, "a GPU-second")
        least_s = 4 * (time.monotonic() - started)
        cancel(ann, gang)
        daemon.settled_workers(4)
        spent_s = used_s(ann)
        assert least_s <= spent_s <= 4 * (time.monotonic() - began)
    ann.expect(200, "DELETE", f"/v1/jobs/{gang}")
    if stop == "kill":
        set_quota(daemon, ann, 1)
        daemon.user("bob")  # Which is stored after her run time.
    getattr(daemon.daemon, stop)()
    daemon.daemon.wait()
    daemon.daemon_flags = ["--quota-run-time", "1"]
    daemon.start_daemon()
    assert used_s(ann) == pytest.approx(spent_s)
    assert ann.request("POST", "/v1/jobs", JOB).status == 429
    assert reason(ann, waiting) == "quota"


def test_no_job_outlasts_a_whole_days_quota(service, one_day):
    workers = service.start_pool(2)
    ann = service.user("ann")
    set_quota(service, ann, 1)
    freeze(workers[0])
    error = ann.finish({**JOB, "gpus": 2})["error"]
    assert error["code"] == "timeout"
    assert "after 0.5 s, which on 2 GPUs is all of its user's quota of 1 " in error["message"]
