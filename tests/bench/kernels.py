"""Kernel time on arrays that are already on the card."""

import cupy as cp

import card
import reference
import timing
from reference import fill

COUNT = 1 << 28
SIDE = 8192


def step_seconds(job, op):
    """Every kernel of the step named "timed", but those that made its inputs."""
    kernels = [k for k in job["metrics"]["kernels"] if k["step"] == "timed"]
    assert op in {k["op"] for k in kernels}
    return sum(k["seconds"] for k in kernels if k["op"] != "fill")


def saxpy_job():
    inputs = {"x": fill([COUNT], seed=1), "y": fill([COUNT], seed=2)}
    timed = {"name": "timed", "op": "saxpy", "params": {"alpha": 2}, "inputs": inputs}
    return {"steps": [timed, {"op": "reduce", "inputs": {"x": {"step": "timed"}}}]}


def reduce_job():
    return {"steps": [{"name": "timed", "op": "reduce", "inputs": {"x": fill([COUNT], seed=1)}}]}


def matmul_job(dtype, precision):
    a, b = (fill([SIDE, SIDE], dtype, "normal", seed=seed) for seed in (1, 2))
    timed = {
        "name": "timed",
        "op": "matmul",
        "params": {"precision": precision},
        "inputs": {"a": a, "b": b},
    }
    probe = {"a": {"step": "timed"}, "b": fill([SIDE], dtype, seed=3)}
    return {"steps": [timed, {"op": "matmul", "inputs": probe}]}


def checked_sum(service, job, op, want):
    def run():
        ended = service.run(job)
        assert abs(ended["outputs"]["out"]["values"] / want - 1) < 1e-12, ended["outputs"]
        return step_seconds(ended, op)

    return run


def bandwidth_rows(nbytes, ours_s, peer, peer_s, copy_s):
    copy_rate = 8 * COUNT / copy_s
    yield f"{card.name()}, 2^28 float32; device copy {copy_rate / 1e9:.0f} GB/s"
    for who, seconds in (("warpq", ours_s), (peer, peer_s)):
        rate = nbytes / seconds
        share = f"{rate / copy_rate:7.1%} of the copy rate"
        yield f"{who:8} {seconds * 1e6:7.1f} us {rate / 1e9:6.0f} GB/s {share}"


def saxpy(service):
    service.start_pool(1)
    x, y = (reference.uniform(COUNT, seed, "float32", cp) for seed in (1, 2))
    want = 2 * x + y
    whole = service.run({**saxpy_job(), "keep": ["timed.out"]})
    assert cp.array_equal(cp.asarray(service.output(whole, "timed.out")), want)
    blas = card.Cublas()
    ours_s, peer_s, copy_s = timing.in_turns(
        checked_sum(service, saxpy_job(), "saxpy", float(want.sum(dtype="float64"))),
        lambda: card.device_seconds(lambda: blas.saxpy(2.0, x, y)),
        card.copier(x),
    )
    yield from bandwidth_rows(12 * COUNT, ours_s, "cuBLAS", peer_s, copy_s)


def reduce(service):
    service.start_pool(1)
    x = reference.uniform(COUNT, 1, "float32", cp)
    ours_s, peer_s, copy_s = timing.in_turns(
        checked_sum(service, reduce_job(), "reduce", float(x.sum(dtype="float64"))),
        lambda: card.device_seconds(x.sum),
        card.copier(x),
    )
    yield from bandwidth_rows(4 * COUNT, ours_s, "CUB", peer_s, copy_s)


def one_product(service, blas, dtype, precision, tolerance):
    a, b = (reference.normal(SIDE * SIDE, seed, dtype, cp).reshape(SIDE, SIDE) for seed in (1, 2))
    out = cp.empty_like(a)
    # Freivalds's check: (a b) v against a (b v), in float64. It involves every element.
    want = (a * (b * reference.uniform(SIDE, 3, dtype, cp).astype("float64")).sum(1)).sum(1)

    def ours():
        job = service.run(matmul_job(dtype, precision))
        error = cp.asarray(service.output(job)) - want
        assert float((error**2).sum() / (want**2).sum()) ** 0.5 < tolerance
        return step_seconds(job, "matmul")

    def peer():
        return card.device_seconds(lambda: blas.square_product(a, b, out, precision))

    ours_s, peer_s = timing.in_turns(ours, peer)
    tera = 2 * SIDE**3 / 1e12
    return (
        f"{dtype} {precision:8} warpq {ours_s * 1e3:6.3f} ms {tera / ours_s:5.1f} TFLOP/s, "
        f"cuBLAS {peer_s * 1e3:6.3f} ms {tera / peer_s:5.1f} TFLOP/s: "
        f"{peer_s / ours_s:.1%} of its speed"
    )


PRODUCTS = [
    ("float32", "full", 1e-5),
    ("float32", "tf32", 1e-3),
    ("float16", "full", 1e-3),
    ("float32", "float16", 1e-3),
]


def matmul(service):
    service.start_pool(1)
    blas = card.Cublas()
    yield f"{card.name()}, {SIDE}^3, normal random values; type and precision"
    for product in PRODUCTS:
        yield one_product(service, blas, *product)
