"""A user's kernel: from source to a checked result, and back to work after a fault."""

import contextlib
import itertools
import shutil
import statistics
import subprocess
import time
from pathlib import Path

import cupy as cp

import card
import timing
from harness import process_tree, until
from timing import encoded, timed_client, wall_seconds
from user_jobs import SCALE, endless, example, example_names, failure, faulting, scale

COUNT = 1 << 20
GROUPS = "#include <cooperative_groups.h>\n"
MAIN = f"""
#include <vector>
int main() {{
    std::vector<float> host({COUNT}, 3);
    float *x, *y;
    cudaMalloc(&x, 4 * {COUNT});
    cudaMalloc(&y, 4 * {COUNT});
    cudaMemcpy(x, host.data(), 4 * {COUNT}, cudaMemcpyHostToDevice);
    scale<<<{COUNT} / 256, 256>>>(x, y, 2, {COUNT});
    cudaMemcpy(host.data(), y, 4 * {COUNT}, cudaMemcpyDeviceToHost);
    for (float got : host) if (got != 6) return 1;
}}"""


@contextlib.contextmanager
def checked_runner(service):
    """Gives a function that times a job on one open connection, as a sweep would send them."""

    def run(job, cached=True):
        seconds, reply = ask("POST", "/v1/jobs?wait=60", encoded({**job, "keep": []}))
        info = reply["info"]
        assert info["check"]["passed"] and info["compile"]["cached"] == cached, reply
        return seconds

    with timed_client(service.connect(), service.token) as ask:
        yield run


def by_hand(service, source):
    path = service.folder / "by_hand.cu"
    path.write_text(source + MAIN)
    program = path.with_suffix("")
    sections = ["--section", "SpeedOfLight", "--section", "Occupancy"]
    subprocess.run(["nvcc", "-arch=native", path, "-o", program], check=True)
    said = subprocess.check_output(["ncu", "--clock-control", "none", *sections, program])
    assert b"Theoretical Occupancy" in said


def spread(seconds):
    return f"{statistics.median(seconds) * 1e3:7.2f} ms (worst {max(seconds) * 1e3:.2f})"


def turnaround(service):
    service.start_pool(1)
    sources = (SCALE.replace("i < n", f"i < n && i != -{i}") for i in itertools.count(1))
    known = scale(count=COUNT)
    yield f"{card.name()}; a kernel over 2^20 floats, checked; from submission to reply"
    with checked_runner(service) as run:
        yield f"the worker's first job   {spread([run(known, cached=False)])}"
        new = [run(scale(next(sources), COUNT), cached=False) for _ in range(timing.RUNS)]
        yield f"new source               {spread(new)}"
        grouped = [run(scale(GROUPS + next(sources), COUNT), cached=False) for _ in range(5)]
        yield f"with cooperative groups  {spread(grouped)}"
        yield f"known source             {spread([run(known) for _ in range(201)])}"
        profiled = {**known, "profile": True}
        yield f"its first profile        {spread([run(profiled)])}"
        yield f"known source, profiled   {spread([run(profiled) for _ in range(5)])}"

        after_fault, freed, after_cancel = [], [], []
        for _ in range(3):
            failure(service.finish(faulting()), "kernel_fault")
            after_fault.append(run(known))
            guest = service.workers()[0]["guest_pid"]
            job_id = service.submit(endless())
            time.sleep(0.3)
            start = time.perf_counter()
            assert service.expect(200, "POST", f"/v1/jobs/{job_id}/cancel")["state"] == "cancelled"
            until(lambda pid=guest: not Path(f"/proc/{pid}").exists(), "the guest to be reaped")
            freed.append(time.perf_counter() - start)
            run(known)
            after_cancel.append(time.perf_counter() - start)
    yield f"next job after a fault   {spread(after_fault)}"
    yield f"cancel to a free GPU     {spread(freed)}"
    yield f"cancel to the next reply {spread(after_cancel)}"
    if shutil.which("ncu"):
        peer = [wall_seconds(lambda: by_hand(service, next(sources))) for _ in range(3)]
        ratio = statistics.median(peer) / statistics.median(new)
        yield f"nvcc, then ncu           {spread(peer)}: {ratio:.0f} times as long as new source"


def holdings(service):
    """What a leak would raise. The jobs go one by one: a guest keeps memory for each in flight."""
    for _ in range(20):
        service.run(scale())
    pids = process_tree(service.settled_workers(1)[0]["pid"])
    time.sleep(0.5)
    free, total = cp.cuda.runtime.memGetInfo()
    return {
        "processes": len(pids),
        "descriptors": sum(
            len(list(Path(f"/proc/{pid}/fd").iterdir())) for pid in [*pids, service.daemon.pid]
        ),
        "MiB of the GPU": (total - free) >> 20,
    }


def faults(service):
    service.start_pool(1)
    before = holdings(service)
    start = time.perf_counter()
    ids = [service.submit(faulting() if i % 10 == 9 else scale()) for i in range(1000)]
    for i, job in enumerate(map(service.wait, ids)):
        assert job["attempts"] == 1
        assert failure(job, "kernel_fault") if i % 10 == 9 else job["info"]["check"]["passed"]
    seconds = time.perf_counter() - start
    yield f"{card.name()}; 1,000 jobs in {seconds:.1f} s, and exactly every tenth failed"
    after = holdings(service)
    for what in before:
        yield f"{what:15} {before[what]} before, {after[what]} after"
    assert after == before


def examples(service):
    service.start_pool(1)
    yield f"{card.name()}; the median of 10 launches, and the advice"
    for name in example_names():
        job = service.run(example(name))
        for row in job["metrics"]["kernels"]:
            if timing := job["info"]["steps"][row["step"]].get("timing"):
                codes = ", ".join(advice["code"] for advice in row["advice"]) or "none"
                yield f"{name:10} {row['name']:9} {timing['median_s'] * 1e6:8.1f} us  {codes}"
