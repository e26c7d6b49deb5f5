"""Arrays that stay on the device."""

import os
import signal

import numpy as np
from numpy.testing import assert_array_equal

from harness import until
from plain_jobs import summing
from reference import fill
from scraping import scrape, total

COUNT = 1 << 18


def is_resident(service, x):
    metrics = service.run(summing(x))["metrics"]
    hit = metrics["cache"] == {"hits": 1, "misses": 0}
    assert hit == (metrics["stages"]["read_s"] == 0)
    if service.backend == "cuda":
        assert hit == (metrics["transfers"]["h2d"]["bytes"] == 0)
    return hit


def gauge(service, name):
    return total(scrape(service), name)


def test_a_second_job_reads_nothing_and_gives_the_same_bits(cluster, gpus):
    for count in (100, COUNT + 1):
        x = cluster.upload(np.random.default_rng(0).normal(size=count))
        first, second = (cluster.run(summing(x, gpus=gpus)) for _ in range(2))
        assert first["metrics"]["cache"] == {"hits": 0, "misses": gpus}
        assert second["metrics"]["cache"] == {"hits": gpus, "misses": 0}
        assert first["outputs"]["out"]["values"] == second["outputs"]["out"]["values"]
        if cluster.backend == "cuda":
            moved = [job["metrics"]["transfers"]["h2d"]["bytes"] for job in (first, second)]
            assert moved == [8 * count, 0]


def test_a_gang_multiplies_again_by_a_matrix_that_only_some_members_still_hold(service):
    workers = service.start_pool(2)
    a = np.arange(40000, dtype="int32").reshape(200, 200) % 11
    stored = service.upload(a)
    for _ in range(2):
        assert_array_equal(service.compute("matmul", None, 2, a=stored, b=stored), a @ a)
    os.kill(workers[1]["executor_pid"], signal.SIGKILL)
    until(lambda: service.workers()[1]["executor_pid"] not in (None, workers[1]["executor_pid"]))
    assert_array_equal(service.compute("matmul", None, 2, a=stored, b=stored), a @ a)


def test_jobs_follow_their_data_to_its_worker_and_outputs_stay_too(service):
    service.start_pool(3)
    made = service.run_all(
        [{"op": "fill", "params": {"shape": [16 * COUNT], "value": i}} for i in range(3)]
    )
    assert len({job["workers"][0] for job in made}) == 3
    service.kill_daemon()
    service.start_daemon()
    service.settled_workers(3)
    # A rank says what it holds as it joins, so these come after that.
    service.run_all([summing([1])] * 3)
    for i in (2, 0, 1, 2):
        job = service.run(summing({"job": made[i]["id"]}))
        assert job["workers"] == made[i]["workers"] and job["metrics"]["cache"]["hits"] == 1
        assert job["outputs"]["out"]["values"] == 16 * COUNT * i


def test_the_cache_is_bounded_and_drops_what_has_gone_longest_unused(service):
    service.start_pool(1, "--cache-memory", "2M")
    a, b, c = (service.upload(np.ones(COUNT, "float32")) for _ in range(3))
    huge = service.upload(np.ones(3 * COUNT, "float32"))
    order = [a, b, a, c, a, b, huge, huge, a]
    assert [is_resident(service, x) for x in order] == [0, 0, 1, 0, 1, 0, 0, 0, 1]
    assert (gauge(service, "cache_hits_total"), gauge(service, "cache_misses_total")) == (3, 6)


def test_the_cache_can_be_turned_off(service):
    service.start_pool(1, "--cache-memory", "0")
    x = service.upload(np.ones(COUNT))
    assert not is_resident(service, x) and not is_resident(service, x)


def test_cached_arrays_make_way_for_a_job_that_needs_the_memory(service):
    service.start_pool(1, "--device-memory", "4M")
    arrays = [service.upload(np.ones(COUNT, "float32")) for _ in range(3)]
    assert [is_resident(service, x) for x in arrays * 2] == [0, 0, 0, 1, 1, 1]
    assert service.compute("reduce", x=fill([5 * COUNT // 2], "int32", "constant", value=1)) > 0
    assert [is_resident(service, x) for x in reversed(arrays)] == [1, 0, 0]
    assert gauge(service, "gpu_memory_used_bytes") <= 4 << 20


def test_a_deleted_array_leaves_the_card(cuda_service):
    cuda_service.start_pool(1)
    job = cuda_service.run({"op": "fill", "params": {"shape": [80 << 20]}})
    until(lambda: gauge(cuda_service, "gpu_memory_used_bytes") >= 320 << 20)
    cuda_service.expect(200, "DELETE", f"/v1/jobs/{job['id']}")
    until(lambda: gauge(cuda_service, "gpu_memory_used_bytes") < 1 << 20, "the memory to go back")
