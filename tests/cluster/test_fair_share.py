"""Users against each other, and against their quota of run time. Simulated workers with `--hold`
keep each job until it is cancelled, so that the order of starts is certain."""

import itertools

from harness import freeze, thaw, until
from simulation import simulated
from user_jobs import cuda

JOB = {"op": "fill", "params": {"shape": [1]}}
DAY_S = 86400


def running(user):
    return [job["id"] for job in user.get("/v1/jobs?state=running")["jobs"]]


def cancel(user, *job_ids):
    for job_id in job_ids:
        user.expect(200, "POST", f"/v1/jobs/{job_id}/cancel")


def await_start(user, job_id):
    until(lambda: user.job(job_id)["state"] == "running", "the job to start")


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
