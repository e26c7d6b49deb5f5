"""Three hosts that share no disk: the daemon's, and two nodes."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import graphs
from harness import freeze, thaw, until
from hosts import Site, skip_without_namespaces
from samples import integers
from scraping import scrape, total

COUNT = 1_000_003


@pytest.fixture(scope="module")
def site(backend, tmp_path_factory):
    """One pool with a rank on each node, and another with a rank on b."""
    skip_without_namespaces()
    folder = tmp_path_factory.mktemp("hosts")
    with Site(folder, backend) as site:
        site.wide, site.narrow = site.start_pool_on("a", "b"), site.start_pool_on("b")
        yield site
    shutil.rmtree(folder)


def scaling(x, alpha, gpus=1):
    return {"op": "saxpy", "params": {"alpha": alpha}, "inputs": {"x": x, "y": x}, "gpus": gpus}


def executors(site, host):
    return [worker for worker in site.settled_workers(3) if worker["host"] == host]


def test_the_nodes_lack_the_folder_and_choose_http_themselves(site):
    workers = site.settled_workers(3)
    assert sorted(worker["host"] for worker in workers) == ["a", "b", "b"]
    for worker in workers:
        assert not any(Path(f"/proc/{worker['pid']}/root{site.state}").iterdir())
        assert worker["remote_data"]


CASES = {
    "reduce": lambda: ({}, {"x": integers(COUNT)}),
    "scan": lambda: ({}, {"x": integers(COUNT)}),
    "sort": lambda: ({}, {"x": np.random.default_rng(0).random(300_007, "float32")}),
    "convolve": lambda: ({}, {"image": integers([701, 503]), "mask": integers([5, 3], seed=1)}),
    "matmul": lambda: ({}, {"a": integers([301, 203]), "b": integers([203, 401], seed=1)}),
    "sssp": lambda: ({"source": 1}, {"graph": graphs.mesh(40).matrix_market()}),
}


@pytest.mark.parametrize("op", CASES)
def test_a_gang_across_two_hosts_gives_the_one_rank_answer(site, op):
    params, inputs = CASES[op]()
    job = {"op": op, "params": params, "inputs": {k: site.upload(v) for k, v in inputs.items()}}
    alone, gang = (site.run({**job, "gpus": gpus}) for gpus in (1, 2))
    assert set(gang["workers"]) == {site.wide["a"]["id"], site.wide["b"]["id"]}
    assert gang["metrics"]["transfers"]["peer"]["bytes"] > 0
    assert_array_equal(site.output(gang), site.output(alone))


def test_a_gang_streams_a_path_that_only_the_daemon_sees(site):
    x = integers(6 * COUNT)
    np.save(site.data / "x.npy", x)
    job = site.run(scaling({"path": str(site.data / "x.npy")}, 2, gpus=2))
    assert_array_equal(site.output(job), 3 * x)


def test_a_partition_that_heals_at_once_costs_no_attempt(site):
    x = integers(COUNT)
    stored, frozen = site.upload(x), executors(site, "b")
    for worker in frozen:
        freeze(worker)
    job_id = site.await_start(site.submit(scaling(stored, 2, gpus=2)))
    with site.partitioned("b"):
        for worker in frozen:
            thaw(worker)
        assert site.get(f"/v1/jobs/{job_id}?wait=1")["state"] == "running"
    job = site.wait(job_id)
    assert (job["state"], job["attempts"]) == ("succeeded", 1)
    assert_array_equal(site.output(job), 3 * x)


def test_a_partition_and_its_healing_end_each_job_exactly_once(site):
    x = integers(COUNT)
    stored, frozen = site.upload(x), executors(site, "b")
    files_before = set(site.files())
    ended_before = total(scrape(site), "jobs_finished_total")

    # Node b is cut off with half of a gang in hand, and a job of its own.
    for worker in frozen:
        freeze(worker)
    gang = site.await_start(site.submit(scaling(stored, 0, gpus=2)))
    single = site.await_start(site.submit(scaling(stored, 1)))
    assert site.job(single)["workers"] == [site.narrow["b"]["id"]]
    with site.partitioned("b"):
        for worker in frozen:
            thaw(worker)
        ids = [gang, single, *site.submit_all([scaling(stored, alpha) for alpha in range(2, 8)])]
        before_healing = [site.wait(job_id) for job_id in ids[1:]]
        assert all(job["workers"][-1] == site.wide["a"]["id"] for job in before_healing)
        assert [worker["host"] for worker in site.workers()] == ["a"]
        assert site.job(gang)["state"] == "queued"

    site.wait(gang)
    site.settled_workers(3)
    jobs = [site.job(job_id) for job_id in ids]
    assert jobs[1:] == before_healing
    assert [job["attempts"] for job in jobs[:2]] == [2, 2]
    for alpha, job in enumerate(jobs):
        assert job["state"] == "succeeded", job
        assert_array_equal(site.output(job), (alpha + 1) * x)
    assert total(scrape(site), "jobs_finished_total") - ended_before == len(jobs)
    outputs = {f"{job['outputs']['out']['data']}.npy" for job in jobs}
    until(lambda: set(site.files()) == files_before | outputs, "only the outputs to remain")
