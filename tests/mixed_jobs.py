"""Jobs that between them move every counter of /metrics. They need a pool of two ranks."""

import os
import signal

import numpy as np

from harness import until
from reference import fill
from user_jobs import failure

ENDLESS = {"op": "jacobi", "params": {"iterations": 10**9}, "inputs": {"grid": fill([300, 300])}}


def run_successes(service):
    """A list with a gang and steps, then a job whose input is in the cache."""
    x = {"x": service.upload(np.ones(100000, "float32"))}
    steps = [
        {"name": "secret_step", "op": "scan", "inputs": x},
        {"name": "b", "op": "reduce", "inputs": {"x": {"step": "secret_step"}}},
    ]
    service.run_all(
        [
            {"op": "matmul", "gpus": 2, "inputs": {"a": fill([90, 60]), "b": fill([60, 50])}},
            {"op": "saxpy", "inputs": {**x, "y": fill([100000])}, "labels": {"secret": "secret"}},
            {"steps": steps, "gpus": 2},
        ]
    )
    for _ in range(2):
        service.run({"op": "reduce", "gpus": 2, "inputs": x})


def run_cancels(service):
    """One while it is queued, which fails a job that reads it and one that comes later; and one
    while it runs."""
    parent = service.submit({"op": "fill", "params": {"shape": [1]}, "gpus": 99})
    reader = {"op": "sort", "inputs": {"x": {"job": parent}}}
    early = service.submit(reader)
    running = service.submit(ENDLESS)
    service.await_start(running)
    for job_id in parent, running:
        service.expect(200, "POST", f"/v1/jobs/{job_id}/cancel")
        assert service.wait(job_id)["state"] == "cancelled"
    failure(service.wait(early), "dependency_failed")
    failure(service.finish(reader), "dependency_failed")
    service.settled_workers(2)


def run_loss(service):
    """Kills a job's executor until the job fails. Returns how many died."""
    job_id = service.submit(ENDLESS)
    killed = set()

    def has_failed():
        for worker in service.workers():
            if worker["state"] == "busy" and worker["executor_pid"] not in killed:
                os.kill(worker["executor_pid"], signal.SIGKILL)
                killed.add(worker["executor_pid"])
        return service.job(job_id)["state"] == "failed"

    until(has_failed, "the job to fail")
    failure(service.job(job_id), "worker_lost")
    service.settled_workers(2)
    return len(killed)
