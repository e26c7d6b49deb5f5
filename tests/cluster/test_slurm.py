"""The shipped batch scripts, as they stand, under a real Slurm."""

import os
import signal
from pathlib import Path

import pytest

from harness import Service, until
from pools import assert_gang_works, await_attempt, cancel, ids_of, start_endless
from slurm import private_slurm

LAUNCHERS = ["srun", "mpirun"]


@pytest.fixture(scope="module")
def slurm():
    with private_slurm() as cluster:
        yield cluster


@pytest.fixture
def service(slurm, tmp_path):
    """Its daemon is on Slurm's network."""
    with Service(tmp_path) as started:
        yield started
        print(slurm.logs(), started.log.read_text())
        slurm.cancel_all()


def start_pool(slurm, service, launcher, ranks, *flags, options=()):
    """Returns Slurm's id for the job, and its workers."""
    flags = ["--state", service.state, "--backend", "cpu", *flags]
    job = slurm.submit(launcher, *flags, options=options)

    def arrived():
        workers = [w for w in service.workers() if w["slurm_job"] == job and w["executor_pid"]]
        return len(workers) == ranks and workers

    return job, until(arrived, "the pool")


def sight_of(worker):
    """Its node, and the GPUs that it is shown there."""
    entries = Path(f"/proc/{worker['executor_pid']}/environ").read_text().split("\0")
    env = dict(entry.split("=", 1) for entry in entries if entry)
    return env["SLURMD_NODENAME"], env["CUDA_VISIBLE_DEVICES"]


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_scancel_in_the_middle_loses_no_job(slurm, service, launcher):
    first, _ = start_pool(slurm, service, launcher, 2, "--drain-for", "0.5")
    assert_gang_works(service, 2)
    caught, _ = start_endless(service, 2)
    sums = [{"op": "reduce", "gpus": 1 + n % 2, "inputs": {"x": [n, 1]}} for n in range(20)]
    behind = service.submit_all(sums)

    slurm.run("scancel", first)
    assert slurm.await_end(first) == "CANCELLED"
    until(lambda: not service.workers(), "the workers to leave")
    jobs = [service.job(job_id) for job_id in (caught, *behind)]
    assert {(job["state"], job["attempts"]) for job in jobs} == {("queued", 0)}

    _, workers = start_pool(slurm, service, launcher, 2, "--drain-for", "0")
    assert sorted(await_attempt(service, caught, 1)["workers"]) == ids_of(workers)
    cancel(service, caught)
    for n, job in enumerate(map(service.wait, behind)):
        assert (job["outputs"]["out"]["values"], job["attempts"]) == (n + 1, 1), job


def test_two_pools_share_two_nodes_and_each_rank_sees_its_own_jobs_gpus(slurm, service):
    for launcher, gpus in zip(LAUNCHERS, ("0,1", "2,3"), strict=True):
        _, workers = start_pool(slurm, service, launcher, 4, options=["--nodes=2"])
        assert sorted(map(sight_of, workers)) == 2 * [("n1", gpus)] + 2 * [("n2", gpus)]
    side_by_side, members = start_endless(service, 4)
    others = set(ids_of(service.workers())) - set(ids_of(members))
    assert set(assert_gang_works(service, 4)["workers"]) == others
    cancel(service, side_by_side)


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_pool_that_is_given_a_whole_node_sees_all_of_its_gpus(slurm, service, launcher):
    job, workers = start_pool(slurm, service, launcher, 4, options=["--exclusive"])
    assert [sight_of(worker)[1] for worker in workers] == 4 * ["0,1,2,3"]
    os.kill(workers[0]["pid"], signal.SIGTERM)
    assert slurm.await_end(job) == "COMPLETED"


def test_mpirun_gives_the_allocation_back_once_every_rank_has_died(slurm, service):
    job, workers = start_pool(slurm, service, "mpirun", 4, options=["--nodes=2"])
    for worker in workers:
        os.kill(worker["pid"], signal.SIGKILL)
    slurm.await_end(job)
    assert slurm.logs().count("ended with status 137") == 4


def test_an_idle_pool_gives_its_allocation_back(slurm, service):
    gang = service.submit({"op": "reduce", "gpus": 3, "inputs": {"x": [1, 2, 3]}})
    flags = ["--state", service.state, "--backend", "cpu", "--idle-exit", "1"]
    jobs = [slurm.submit(name, *flags, options=["--gpus-per-node=3"]) for name in LAUNCHERS]
    assert [slurm.await_end(job) for job in jobs] == ["COMPLETED", "COMPLETED"]
    assert service.job(gang)["outputs"]["out"]["values"] == 6
    assert service.log.read_text().count("the pool is idle") == 2
