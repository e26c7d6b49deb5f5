"""Every op on 2, 3 and 4 ranks gives what it gives on one, and moves no more than it must."""

import shutil

import numpy as np
import pytest

import graphs
from harness import Service
from reference import fill
from samples import DTYPES, FLOATS, assert_close, assert_same, integers, sample

GANGS = (2, 3, 4)

# One row leaves every gang with empty shares, and the primes divide among none.
ROWS = (1, 3, 13, 1031)


@pytest.fixture(scope="module")
def four(backend, tmp_path_factory):
    folder = tmp_path_factory.mktemp("four")
    with Service(folder, backend) as service:
        service.start_pool(4, "--chunk-size", "64K", "--readers", "2", "--cache-memory", "0")
        yield service
    shutil.rmtree(folder)


def graph(rows):
    made = graphs.power_law(rows, 5 * rows) if rows > 3 else graphs.from_edges(rows, [[0, 0, 2]])
    return {"graph": made.matrix_market()}


def picture(rows, dtype="float32"):
    return {"image": sample((rows, 37, 3), dtype)}


# By op: lists of parameters and inputs, for a number of rows.
CASES = {
    "fill": lambda n: [({"shape": [n, 5], "pattern": "normal"}, {})],
    "cast": lambda n: [({"dtype": "float16"}, {"x": sample((n, 5), "float64")})],
    "saxpy": lambda n: [({"alpha": 3}, {"x": sample(n, "float32"), "y": sample(n, "float32", 1)})],
    "reduce": lambda n: [({"how": h}, {"x": integers((n, 5))}) for h in ("sum", "min")],
    "matmul": lambda n: [({}, {"a": integers((n, n)), "b": integers((n, 9), seed=1)})],
    "scan": lambda n: [
        ({}, {"x": integers(n * n // 8 + n)}),
        ({"exclusive": True}, {"x": sample(n, "uint64")}),
        ({}, {"x": sample(n, "int8")}),
    ],
    "sort": lambda n: [
        ({}, {"x": sample(n * n // 8 + n, "float32")}),
        ({"descending": True}, {"x": sample(n, "int64")}),
    ],
    "histogram": lambda n: [({"bins": 9, "min": -2, "max": 2}, {"x": sample((n, 5), "float32")})],
    "transpose": lambda n: [({}, {"x": sample((n, 3), "int16")})],
    "greyscale": lambda n: [({}, picture(n, "uint8"))],
    "blur": lambda n: [
        ({"radius": 1}, picture(n, "uint8")),
        ({"radius": 300}, picture(n, "uint8")),
        ({"sigma": 2}, picture(n)),
        ({"radius": 2}, {"image": integers(n)}),
    ],
    "convolve": lambda n: [
        ({"border": border}, {**picture(n), "mask": sample(shape, "float32")})
        for border, shape in (("zero", (3, 3)), ("reflect", (9, 5)), ("nearest", (1, 3)))
    ],
    "resize": lambda n: [({"width": 20, "height": n + 2}, picture(n))],
    "mandelbrot": lambda n: [({"width": 33, "height": n, "span": 33 / n}, {})],
    "voronoi": lambda n: [({"width": 33, "height": n}, {"sites": n * sample((9, 2), "float32")})],
    "jacobi": lambda n: [({"iterations": 9}, {"grid": sample((n, 19), "float32")})],
    "pagerank": lambda n: [({"iterations": 4, "tolerance": 0}, graph(n))],
    "sssp": lambda n: [({"source": 1}, graph(n))],
    "widest_path": lambda n: [({"source": 1}, graph(n))],
}


def on_each_gang(service, job):
    """The ended jobs, on one rank first."""
    return service.run_all([{**job, "gpus": gpus} for gpus in (1, *GANGS)])


def job_of(service, op, params, inputs):
    return {"op": op, "params": params, "inputs": {k: service.upload(v) for k, v in inputs.items()}}


def moved(job, way):
    return job["metrics"]["transfers"][way]["bytes"]


def test_no_op_is_left_out(four):
    """Users' kernels have a file of their own."""
    ops = four.get("/v1/ops")["ops"]
    assert {op["name"] for op in ops if op["multi_gpu"]} - {"cuda"} == set(CASES)


@pytest.mark.parametrize("op", CASES)
def test_a_gang_gives_the_one_rank_result(four, op):
    for rows in ROWS:
        for params, inputs in CASES[op](rows):
            alone, *gangs = on_each_gang(four, job_of(four, op, params, inputs))
            want = four.output(alone)
            for gpus, job in zip(GANGS, gangs, strict=True):
                assert len(set(job["workers"])) == gpus
                assert job["metrics"]["transport"] == {"cpu": "mpi", "cuda": "nccl"}[four.backend]
                if op == "pagerank":  # It adds fractions, in another order.
                    assert_close(four.output(job), want, "float32", 1e-6)
                else:
                    assert_same(four.output(job), want)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_gang_sorts_every_type_to_the_same_bits(four, dtype):
    x = sample(20011, dtype)
    if dtype in FLOATS:
        x[::100] = np.resize([np.nan, -np.nan, np.inf, -np.inf, -0.0, 0.0, 0.0], 201)
    for descending in (False, True):
        job = job_of(four, "sort", {"descending": descending}, {"x": x})
        want, *results = (four.output(ended) for ended in on_each_gang(four, job))
        for got in results:
            assert_same(got, want)
            assert_same(*(np.signbit(y[y == y].astype("float64")) for y in (got, want)))


SKEWED = {
    "one value": np.full(100003, 7),
    "ascending": np.arange(100003),
    "descending": np.arange(100003)[::-1],
    "a few strays": np.where(np.arange(100003) % 9973, 0, np.arange(100003) - 50000),
}


@pytest.mark.parametrize("name", SKEWED)
def test_a_sort_sends_an_element_only_to_where_it_ends(four, name):
    x = SKEWED[name].astype("int64")
    _, *gangs = on_each_gang(four, job_of(four, "sort", {}, {"x": x}))
    for gpus, job in zip(GANGS, gangs, strict=True):
        assert_same(four.output(job), np.sort(x))
        shares = np.array_split(x, gpus)
        owner = np.repeat(range(gpus), [len(share) for share in shares])
        strangers = np.sum(owner[np.argsort(x, kind="stable")] != owner)
        assert exchanged(four, job) == 8 * strangers


def test_a_sort_too_large_for_one_card_says_that_more_would_do(service):
    service.start_pool(3, "--device-memory", "3M")
    x = sample(240007, "int64")
    job = job_of(service, "sort", {}, {"x": x})
    error = service.finish(job)["error"]
    assert error["code"] == "out_of_memory" and "more gpus" in error["message"]
    assert_same(service.output(service.run({**job, "gpus": 3})), np.sort(x))


def exchanged(service, job):
    """Its peer bytes, but for those of gathers."""
    events = service.get(f"/v1/jobs/{job['id']}/trace")["traceEvents"]
    name = {"cpu": "exchange", "cuda": "SendRecv"}[service.backend]
    return sum(e["args"].get("bytes", 0) for e in events if name in e["name"])


@pytest.mark.parametrize(("params", "reach"), [({"radius": 3}, 3), ({"sigma": 2}, 8)])
def test_a_filter_gets_only_halos_from_its_neighbours(four, params, reach):
    _, *gangs = on_each_gang(four, job_of(four, "blur", params, picture(1031)))
    for gpus, job in zip(GANGS, gangs, strict=True):
        assert moved(job, "peer") == 2 * (gpus - 1) * reach * 37 * 3 * 4


def test_a_scan_passes_on_only_sums(four):
    short, long = (
        on_each_gang(four, {"op": "scan", "inputs": {"x": fill([count])}})[-1]
        for count in (10, 1000000)
    )
    assert 0 < moved(long, "peer") == moved(short, "peer") < 1000


def bytes_at(service, job, stage):
    events = service.get(f"/v1/jobs/{job['id']}/trace")["traceEvents"]
    return sum(e["args"].get("bytes", 0) for e in events if e.get("cat") == stage)


def test_a_product_reads_b_once_and_broadcasts_it(four):
    a, b = integers((301, 203)), integers((203, 157))
    for job in on_each_gang(four, job_of(four, "matmul", {}, {"a": a, "b": b})):
        assert bytes_at(four, job, "read") == a.nbytes + b.nbytes
        assert moved(job, "peer") == (len(job["workers"]) - 1) * b.nbytes


def test_shards_stay_on_their_cards_between_steps(four):
    x = integers(200003, "int64")
    mask = np.array([1, 2, 1])
    steps = [
        {"name": "sorted", "op": "sort", "inputs": {"x": four.upload(x)}},
        {"name": "left", "op": "convolve", "inputs": {"image": "sorted", "mask": mask.tolist()}},
        {"name": "right", "op": "convolve", "inputs": {"image": "sorted", "mask": [1, 0, 0]}},
        {"name": "both", "op": "saxpy", "inputs": {"x": "left", "y": "right"}},
        {"op": "scan", "inputs": {"x": "both"}},
    ]
    for step in steps[1:]:
        step["inputs"] = {
            k: {"step": v} if isinstance(v, str) else v for k, v in step["inputs"].items()
        }
    want = np.cumsum(np.convolve(np.sort(x), [2, 2, 1], "same"))
    for job in on_each_gang(four, {"steps": steps}):
        assert_same(four.output(job), want)
        assert bytes_at(four, job, "read") == x.nbytes + 2 * mask.nbytes
        assert bytes_at(four, job, "write") == want.nbytes


def test_an_array_that_a_gang_never_gathered_is_not_cached_as_whole(cluster):
    x = integers((200, 200))
    stored = cluster.upload(x)
    steps = [
        {"name": "grid", "op": "cast", "params": {"dtype": "float32"}, "inputs": {"x": stored}},
        {
            "name": "endless",
            "op": "jacobi",
            "params": {"iterations": 10**12},
            "inputs": {"grid": {"step": "grid"}},
        },
        {"op": "matmul", "inputs": {"a": {"step": "endless"}, "b": stored}},
    ]
    cluster.run({"op": "reduce", "inputs": {"x": [1]}, "gpus": 3})
    ended = cluster.finish({"steps": steps, "gpus": 3, "timeout_s": 0.3})
    assert ended["error"]["code"] == "timeout"
    assert_same(cluster.compute("transpose", x=stored), x.T)
