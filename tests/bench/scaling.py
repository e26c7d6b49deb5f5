"""Speed-up by the number of this host's GPUs, and the collectives' bus bandwidth."""

import math
import statistics
from collections import defaultdict

import cupy as cp

import card
from harness import gpu_count
from reference import fill
from timing import in_turns, wall_seconds
from user_jobs import INDEX, cuda

RUNS = 5

POLYNOMIAL = f"""__global__ void polynomial(const float *x, float *out, int n) {{
    {INDEX}
    if (i >= n) return;
    float sum = 0;
    for (int power = 0; power < 1024; power++) sum = sum * x[i] + 1;
    out[i] = sum;
}}"""


def steps_of_size(side):
    """By name. The inputs are made on the cards, so that no disk is timed."""
    square, vector = fill([side, side]), fill([side * side])
    half = fill([side // 2, side // 2])
    return {
        "saxpy": {"op": "saxpy", "inputs": {"x": vector, "y": vector}},
        "scan": {"op": "scan", "inputs": {"x": vector}},
        "sort": {"op": "sort", "inputs": {"x": vector}},
        "blur": {"op": "blur", "params": {"sigma": 2}, "inputs": {"image": square}},
        "matmul": {"op": "matmul", "inputs": {"a": half, "b": half}},
        "jacobi": {"op": "jacobi", "params": {"iterations": 64}, "inputs": {"grid": square}},
        "split": cuda(
            POLYNOMIAL,
            {"x": vector},
            threads=["$x.size"],
            args=["x", "out", "$x.size"],
            outputs={"out": {"like": "x"}},
            split=["x", "out"],
        ),
    }


# By op: its collective, a part of that kernel's name, and whether its buffer is shared out. In
# nccl-tests' terms, the bus bandwidth of n ranks is then the buffer's size over the time, times
# (n - 1) / n. The buffer is all of `b`, or one rank's keys.
COLLECTIVES = {
    "matmul": ("all-gather", "AllGather", False),
    "sort": ("all-to-all", "SendRecv", True),
}


def checked(service, step, gpus):
    """A sum that every element goes into."""
    total = {"op": "reduce", "inputs": {"x": {"step": "step0"}}}
    return service.run({"steps": [step, total], "gpus": gpus})["outputs"]["out"]["values"]


def collective_seconds(service, job, kernel):
    """On the rank that came last, since the others' times include their wait for it."""
    by_rank = defaultdict(float)
    for event in service.get(f"/v1/jobs/{job['id']}/trace")["traceEvents"]:
        if event.get("cat") == "peer" and kernel in event["name"]:
            by_rank[event["pid"]] = max(by_rank[event["pid"]], event["dur"] / 1e6)
    return min(by_rank.values())


def bus_row(service, name, step, jobs):
    collective, kernel, is_shared_out = COLLECTIVES[name]
    nbytes = 4 * math.prod(list(step["inputs"].values())[-1]["fill"]["shape"])
    cells = []
    for gpus, runs in list(jobs.items())[1:]:
        seconds = statistics.median(collective_seconds(service, job, kernel) for job in runs[1:])
        size = nbytes / gpus if is_shared_out else nbytes
        cells.append(f"{gpus}: {size / seconds * (gpus - 1) / gpus / 1e9:.1f} GB/s")
    return f"  its {collective}'s bus bandwidth: " + "; ".join(cells)


def rows(service, name, step, counts):
    jobs = {gpus: [] for gpus in counts}
    want = checked(service, step, 1)
    for gpus in counts[1:]:
        assert math.isclose(checked(service, step, gpus), want, rel_tol=1e-4)

    def timer(gpus):
        def run():
            jobs[gpus].append(service.run({**step, "gpus": gpus, "keep": []}))
            return jobs[gpus][-1]["metrics"]["run_s"]

        return run

    times = in_turns(*map(timer, counts), runs=RUNS)
    cells = [
        f"{n}: {1e3 * t:.2f} ms, {times[0] / t:.2f}x" for n, t in zip(counts, times, strict=True)
    ]
    yield f"{name:7} " + "; ".join(cells)
    if name in COLLECTIVES:
        yield bus_row(service, name, step, jobs)


def bare_copy_rate(last_gpu):
    here = cp.empty(1 << 30, "uint8")
    with cp.cuda.Device(last_gpu):
        there = cp.empty_like(here)

    def copy():
        there.data.copy_from_device(here.data, here.nbytes)
        cp.cuda.Device().synchronize()

    return here.nbytes / in_turns(lambda: wall_seconds(copy))[0]


def scaling(service):
    cards = gpu_count()
    ranks = max(cards, 2)
    counts = sorted({1 << power for power in range(ranks.bit_length())} | {ranks})
    yield f"{cards} x {card.name()}; each cell starts with its number of ranks"
    if cards == 1:
        yield "Two ranks take turns on the one card, so these figures say nothing about scaling."
    rate = bare_copy_rate(cards - 1)
    yield f"limit: a bare copy from GPU 0 to GPU {cards - 1}: {rate / 1e9:.0f} GB/s"
    service.start_pool(ranks, share_gpu=cards == 1)
    # The side of `b` divides among the ranks, so that it goes in one all-gather.
    unit = 2 * math.lcm(*counts)
    for name, step in steps_of_size((32768 if cards > 1 else 4096) // unit * unit).items():
        yield from rows(service, name, step, counts)
