"""A gibibyte from the page cache to its sum: the time from submission to reply, and the overlap."""

import statistics
import time

import cupy as cp
import numpy as np

import card

COUNT = 1 << 28
RUNS = 7


def wall_seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def stream(service):
    x = np.random.default_rng(0).random(COUNT, "float32")
    want = x.sum(dtype="float64")
    path = service.folder / "x.npy"
    np.save(path, x)
    with path.open("rb") as file:
        stored = service.upload(file)

    def with_cupy():
        got = float(cp.asarray(np.load(path, mmap_mode="r")).sum(dtype="float64"))
        assert abs(got / want - 1) < 1e-12

    peer_s, copy_s = card.in_turns(
        lambda: wall_seconds(with_cupy), card.pinned_copier(x.nbytes), runs=3
    )
    yield f"{card.name()}, 1 GiB of float32"
    yield f"the pinned copy alone {copy_s * 1e3:.1f} ms; warm CuPy {peer_s * 1e3:.0f} ms"

    for title, ranks, flags in [
        ("1 rank", 1, []),
        ("1 rank, --no-overlap", 1, ["--no-overlap"]),
        ("2 ranks on the one card", 2, []),
    ]:
        service.start_pool(ranks, *flags)
        jobs = []
        request = {"op": "reduce", "gpus": ranks, "inputs": {"x": stored}}
        times = [
            wall_seconds(lambda j=jobs, r=request: j.append(service.run(r)))
            for _ in range(RUNS + 1)
        ][1:]
        service.stop_pools()
        assert all(abs(job["outputs"]["out"]["values"] / want - 1) < 1e-12 for job in jobs)
        metrics = [job["metrics"] for job in jobs[1:]]
        overlaps = sorted(m["overlap"] for m in metrics)
        stages = ", ".join(
            f"{stage} {statistics.median(m['stages'][f'{stage}_s'] for m in metrics) * 1e3:.1f}"
            for stage in ("read", "copy_in", "kernels")
        )
        yield (
            f"{title:24} {statistics.median(times) * 1e3:6.1f} ms, "
            f"overlap {statistics.median(overlaps):.3f} "
            f"({overlaps[0]:.3f} to {overlaps[-1]:.3f}); ms in {stages}"
        )
