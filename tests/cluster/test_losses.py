"""A gang loses a member, in a pool that the shipped mpirun line started."""

import os
import resource
import signal
import time

import pytest

from harness import PATIENCE_S, freeze, thaw, until
from pools import (
    assert_gang_works,
    await_attempt,
    cancel,
    ids_of,
    start_endless,
    start_shipped_pool,
)
from reference import fill
from usage import mapped_bytes
from user_jobs import INDEX, cuda, start_user_pool

pytestmark = pytest.mark.usefixtures("logged")

RECOVERY_S = 15


def strike(service, job_id, pid, number):
    """Returns the job's second attempt, which on a GPU must come in time."""
    struck = time.monotonic()
    os.kill(pid, number)
    job = await_attempt(service, job_id, 2)
    seconds = time.monotonic() - struck
    print(f"running again {seconds:.2f} s after {number.name}")
    assert service.backend == "cpu" or seconds < RECOVERY_S
    return job


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_gang_that_loses_an_executor_amid_its_collectives_runs_again(service, number):
    sooner = ["--frozen-after", "3"] if service.backend == "cpu" else []
    _, workers = start_shipped_pool(service, 2, *sooner)
    assert_gang_works(service, 2)
    job_id, (_, victim) = start_endless(service, 2)
    strike(service, job_id, victim["executor_pid"], number)
    cancel(service, job_id)
    assert_gang_works(service, 2)
    assert [w["pid"] for w in service.workers()] == [w["pid"] for w in workers]
    cause = "heartbeat had stopped" if number == signal.SIGSTOP else "signal 9"
    assert cause in service.log.read_text()


def test_the_survivors_of_a_killed_rank_take_its_job_and_keep_serving(service):
    launcher, workers = start_shipped_pool(service, 3)
    assert_gang_works(service, 2)
    job_id, (victim, _) = start_endless(service, 2)
    survivors = ids_of(w for w in workers if w["id"] != victim["id"])
    assert sorted(strike(service, job_id, victim["pid"], signal.SIGKILL)["workers"]) == survivors
    cancel(service, job_id)
    assert sorted(assert_gang_works(service, 2)["workers"]) == survivors
    assert launcher.poll() is None
    for worker in service.workers():
        os.kill(worker["pid"], signal.SIGKILL)
    launcher.wait(PATIENCE_S)


def test_a_gang_leaves_a_frozen_rank_behind_which_rejoins_when_it_wakes(service):
    start_shipped_pool(service, 3)
    assert_gang_works(service, 2)
    job_id, (_, victim) = start_endless(service, 2)
    assert victim["id"] not in strike(service, job_id, victim["pid"], signal.SIGSTOP)["workers"]
    os.kill(victim["pid"], signal.SIGCONT)
    until(lambda: len(service.workers()) == 3, "the rank to dial again")
    assert service.job(job_id)["attempts"] == 2
    cancel(service, job_id)
    assert_gang_works(service, 3)


def test_a_gang_of_guests_runs_again_when_one_is_killed(cuda_service):
    source = f"""__global__ void count(const float *x, int *total, int n) {{
        {INDEX}
        if (i < n) atomicAdd(total, 1);
    }}"""
    job = cuda(
        source,
        {"x": fill([1001])},
        threads=["$x.size"],
        args=["x", "total", "$x.size"],
        outputs={"total": {"dtype": "int32", "shape": [1], "combine": "sum"}},
        split=["x"],
    )
    job["gpus"] = 2
    start_user_pool(cuda_service, 2)
    cuda_service.run(job)
    victim = cuda_service.workers()[1]["guest_pid"]
    os.kill(victim, signal.SIGSTOP)
    job_id = cuda_service.submit(job)
    await_attempt(cuda_service, job_id, 1)
    os.kill(victim, signal.SIGKILL)
    ended = cuda_service.wait(job_id)
    assert (ended["state"], ended["attempts"]) == ("succeeded", 2), ended
    assert ended["outputs"]["total"]["values"] == [1001]


def test_a_gang_that_keeps_losing_executors_fails_and_names_the_last(daemon):
    daemon.start_pool(2)
    job_id, _ = start_endless(daemon, 2)
    for attempt in (1, 2, 3):
        await_attempt(daemon, job_id, attempt)
        victim = daemon.workers()[attempt % 2]
        os.kill(victim["executor_pid"], signal.SIGKILL)
    job = daemon.wait(job_id)
    assert (job["error"]["code"], job["attempts"]) == ("worker_lost", 3)
    assert "3 times" in job["error"]["message"] and victim["id"] in job["error"]["message"]
    assert_gang_works(daemon, 2)


def test_a_gang_goes_on_after_a_restart_of_the_daemon_with_the_same_ranks(service):
    _, workers = start_shipped_pool(service, 2)
    job_id, _ = start_endless(service, 2)
    assert service.get("/v1/jobs")["counts"]["running"] == 1
    service.kill_daemon()
    service.start_daemon()
    service.await_start(job_id)
    cancel(service, job_id)
    assert sorted(assert_gang_works(service, 2)["workers"]) == ids_of(workers)


def test_a_member_that_cannot_allocate_fails_its_gang_before_any_collective(daemon):
    env = {"ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1"}
    workers = daemon.start_pool(2, "--device-memory", "2G", env=env)
    assert_gang_works(daemon, 2)
    pid = workers[1]["executor_pid"]
    most = mapped_bytes(pid) + (48 << 20)
    resource.prlimit(pid, resource.RLIMIT_AS, (most, resource.RLIM_INFINITY))
    freeze(workers[1])
    job_id = daemon.submit({"op": "jacobi", "gpus": 2, "inputs": {"grid": fill([4096, 8192])}})
    until(lambda: any((daemon.state / "incoming").iterdir()), "the first member to be ready")
    thaw(workers[1])
    job = daemon.wait(job_id)
    assert (job["error"]["code"], job["attempts"]) == ("out_of_memory", 1), job
    assert_gang_works(daemon, 2)
    # One that had to abandon a collective would have been replaced.
    assert [w["executor_pid"] for w in daemon.workers()] == [w["executor_pid"] for w in workers]
