"""For tests of pools that come and go: the shipped launch lines, and jobs to catch in the act."""

import contextlib
import os
import re
from pathlib import Path

import numpy as np

from harness import BIN, PATIENCE_S, ROOT, until
from reference import fill, jacobi

SCRIPT_ENV = {
    "PATH": os.pathsep.join([str(BIN), os.environ["PATH"]]),
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


def script(launcher):
    return ROOT / "deploy" / "slurm" / f"{launcher}.sbatch"


def start_shipped_pool(service, ranks, *flags, env=None):
    """Runs the mpirun script without Slurm. Returns mpirun and the workers."""
    env = {
        **SCRIPT_ENV,
        "SLURM_GPUS_ON_NODE": str(ranks),
        "SLURM_SUBMIT_DIR": str(service.folder),
        **(env or {}),
    }
    flags = ["--state", service.state, "--backend", service.backend, "--share-gpu", *flags]
    workers = service.launch_pool([script("mpirun"), *flags], ranks, env)
    return service.pools[-1], workers


def endless(gpus):
    """Short kernels, with an exchange between any two, until it is stopped."""
    job = {"op": "jacobi", "params": {"iterations": 10**9}, "inputs": {"grid": fill([256, 256])}}
    return {**job, "gpus": gpus, "timeout_s": PATIENCE_S}


def await_attempt(service, job_id, attempt):
    def running():
        job = service.job(job_id)
        assert job["state"] in ("queued", "running") and job["attempts"] <= attempt, job
        return (job["state"], job["attempts"]) == ("running", attempt) and job

    return until(running, f"attempt {attempt}")


def switches(pid):
    """How often its threads have left a core."""
    total = 0
    for status in Path(f"/proc/{pid}/task").glob("*/status"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            total += sum(map(int, re.findall(r"ctxt_switches:\s*(\d+)", status.read_text())))
    return total


def start_endless(service, gpus):
    """Returns its id and its members, once they are well into their work."""
    job_id = service.submit(endless(gpus))
    ids = await_attempt(service, job_id, 1)["workers"]
    members = [worker for worker in service.workers() if worker["id"] in ids]
    pid = members[-1]["executor_pid"]
    enough = switches(pid) + 300
    until(lambda: switches(pid) > enough, "the job to get going")
    return job_id, members


def cancel(service, *job_ids):
    for job_id in job_ids:
        assert service.expect(200, "POST", f"/v1/jobs/{job_id}/cancel")["state"] == "cancelled"


def assert_gang_works(service, gpus):
    grid = np.random.default_rng(gpus).random((41, 23), "float32")
    job = {"op": "jacobi", "params": {"iterations": 20}, "inputs": {"grid": service.upload(grid)}}
    ended = service.run({**job, "gpus": gpus})
    assert np.array_equal(service.output(ended), jacobi(grid, 20))
    assert ended["attempts"] == 1
    return ended


def ids_of(workers):
    return sorted(worker["id"] for worker in workers)
