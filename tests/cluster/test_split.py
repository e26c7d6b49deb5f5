"""A user's kernel with `split` gives, in pieces and on any number of ranks, what it gives whole."""

import shutil

import numpy as np
import pytest

from conftest import skip_without_gpu
from harness import Service
from reference import fill
from samples import DTYPES, assert_same
from user_jobs import INDEX, SCALE, cuda, failure, scale, start_user_pool, user_row

RANKS = (1, 2, 3, 4)
ROWS = (0, 1, 3, 100003)


@pytest.fixture(scope="module")
def four(tmp_path_factory):
    skip_without_gpu()
    folder = tmp_path_factory.mktemp("split")
    with Service(folder, "cuda") as service:
        start_user_pool(service, 4, "--chunk-size", "64K", "--readers", "2")
        yield service
    shutil.rmtree(folder)


def on_each(service, job, ranks=RANKS):
    return [service.finish({**job, "gpus": gpus}) for gpus in ranks]


def output(service, job, name):
    assert job["state"] == "succeeded", job
    return service.output(job, name)


def whole_numbers(shape, dtype="int32"):
    return np.random.default_rng(0).integers(0, 9, shape).astype(dtype)


ROW_FACTS = f"""__global__ void facts(const int *x, const int *weights, long long *dots,
                      int *twice, unsigned *counts, int rows, int columns, long long first) {{
    {INDEX}
    if (i >= rows) return;
    dots[i] = first + i;
    for (int c = 0; c < columns; c++) {{
        int value = x[i * columns + c];
        dots[i] += value * weights[c];
        twice[i * columns + c] += value;
        atomicAdd(&counts[value], 1);
    }}
}}"""


def row_facts(x, **params):
    return cuda(
        ROW_FACTS,
        {"x": x, "weights": {"values": [1, 10, 100], "dtype": "int32"}},
        threads=["$x.shape[0]"],
        args=[
            *("x", "weights", "dots", "twice", "counts"),
            *("$x.shape[0]", "$x.shape[1]", "$first_row"),
        ],
        outputs={
            "dots": {"dtype": "int64", "shape": ["$x.shape[0]"]},
            "twice": {"from": "x"},
            "counts": {"dtype": "uint32", "shape": [9], "combine": "sum"},
        },
        **params,
    )


@pytest.mark.parametrize("rows", ROWS)
def test_pieces_give_what_one_launch_gives(four, rows):
    x = whole_numbers((rows, 3))
    stored = four.upload(x)
    want = {
        "dots": x @ np.array([1, 10, 100]) + np.arange(rows),
        "twice": 2 * x,
        "counts": np.bincount(x.ravel(), minlength=9).astype("uint32"),
    }
    whole = four.run(row_facts(stored))
    jobs = on_each(four, row_facts(stored, split=["x", "dots", "twice"]))
    for job in (whole, *jobs):
        for name, values in want.items():
            assert_same(output(four, job, name), values)
    for gpus, job in zip(RANKS, jobs, strict=True):
        pieces = job["info"]["split"]["pieces"]
        assert len(set(job["workers"])) == gpus
        assert pieces > 2 * gpus if rows > 3 else pieces == min(rows, gpus)
        launches = [k["launches"] for k in job["metrics"]["kernels"] if k["name"] == "facts"]
        assert sum(launches) == pieces


def test_a_piece_sees_its_neighbours_in_an_input_that_is_not_split(four):
    source = f"""__global__ void add_next(const int *x, int *y, int n, int all, int first) {{
        {INDEX}
        if (i < n) y[i] += x[(2 * first + i + 1) % all];
    }}"""
    x = whole_numbers((50021, 2))
    want = x + np.roll(x, -1)
    job = cuda(
        source,
        {"x": four.upload(x), "flat": four.upload(want.ravel()), "paced": four.upload(x)},
        threads=["$y.size"],
        args=["x", "y", "$y.size", "$x.size", "$first_row"],
        outputs={"y": {"from": "x"}},
        expect={"y": {"input": "flat"}},
        split=["y", "paced"],
    )
    for ended in on_each(four, job):
        assert_same(output(four, ended, "y"), want)
        assert ended["info"]["check"]["passed"] and ended["info"]["split"]["pieces"] > 4


def test_no_piece_sees_what_another_wrote(four):
    source = f"""__device__ int launches;
    __constant__ int step;
    __global__ void spoil(int *x, int *table, int *y, int n) {{
        {INDEX}
        if (i == 0) y[0] = table[0]++ + launches++ + step - 8;
        if (i < n) x[i] = -1;
    }}"""
    one = {"values": [4], "dtype": "int32"}
    x = whole_numbers(50021)
    job = cuda(
        source,
        {"x": four.upload(x), "table": one, "step": one},
        threads=["$x.size"],
        args=["x", "table", "y", "$x.size"],
        outputs={"y": {"like": "x"}},
        constants={"step": "step"},
        split=["x", "y"],
    )
    steps = [job, {"name": "sum", "op": "reduce", "inputs": {"x": job["inputs"]["x"]}}]
    for ended in on_each(four, {"steps": steps, "keep": ["step0.y", "out"]}, (1, 3)):
        assert not output(four, ended, "step0.y").any()
        assert output(four, ended, "out") == x.sum()


@pytest.mark.parametrize("dtype", [d for d in DTYPES if d != "bool"])
def test_every_type_adds_up(four, dtype):
    source = "__global__ void copy(const void *from, void *to, int n) { memcpy(to, from, n); }"
    part = np.array([1, 100, 7], dtype)
    job = cuda(
        source,
        {"x": fill([3]), "part": four.upload(part)},
        grid=[1],
        block=[1],
        args=["part", "total", part.nbytes],
        outputs={"total": {"like": "part", "combine": "sum"}},
        split=["x"],
    )
    assert_same(output(four, four.finish({**job, "gpus": 3}), "total"), part + part + part)


def test_iterations_and_swaps_happen_in_each_piece(four):
    source = f"""__global__ void grow(const int *a, int *b, int n) {{
        {INDEX}
        if (i < n) b[i] = 2 * a[i] + 1;
    }}"""
    x = whole_numbers(50021)
    for iterations in (2, 3):
        job = cuda(
            source,
            {"a": four.upload(x)},
            threads=["$a.size"],
            args=["a", "b", "$a.size"],
            outputs={"a": {"from": "a"}, "b": {"like": "a"}},
            swap=[["a", "b"]],
            iterations=iterations,
        )
        whole = four.run(job)
        job["params"]["split"] = ["a", "b"]
        for ended in on_each(four, job, (1, 2)):
            for name in "ab":
                assert_same(output(four, ended, name), four.output(whole, name))
            assert_same(four.output(ended, "b"), (x + 1) * 2**iterations - 1)


def test_a_check_counts_over_all_pieces_and_names_the_worst(four):
    x = whole_numbers(100003, "float32")
    want = 2 * x
    want[[5, 70000, 99000]] += [1, 3, 3]
    inputs = {"x": four.upload(x), "want": four.upload(want)}
    whole = four.finish(scale(inputs=inputs))
    assert "3 of the 100003" in failure(whole, "check_failed") and "[70000]" in str(whole["error"])
    for ended in on_each(four, scale(inputs=inputs, split=["x", "y"])):
        assert failure(ended, "check_failed") == failure(whole, "check_failed")
        assert ended["info"]["check"] == whole["info"]["check"]
        assert ended["metrics"]["kernels"] and ended["attempts"] == 1


def test_a_sum_is_checked_once_it_is_whole(four):
    x = whole_numbers((100003, 3))
    counts = np.bincount(x.ravel())
    job = row_facts(four.upload(x), split=["x", "dots", "twice"], expect={"counts": {"input": "c"}})
    for wrong in (0, 1):
        job["inputs"]["c"] = four.upload(counts + wrong * (np.arange(9) == 4))
        for ended in on_each(four, job, (1, 3)):
            assert ended["info"]["check"]["outputs"]["counts"]["mismatches"] == wrong
            assert ended["state"] == ("failed" if wrong else "succeeded")


def test_an_index_into_the_whole_array_is_caught_and_the_next_gang_runs(four):
    source = SCALE.replace("int n", "int n, int first").replace("y[i]", "y[first + i]")
    inputs = {"x": four.upload(whole_numbers(1001, "float32"))}
    job = scale(source, inputs=inputs, args=["x", "y", 2, "$x.size", "$first_row"], expect=None)
    job["params"]["split"] = ["x", "y"]
    said = failure(four.finish({**job, "gpus": 2}), "kernel_fault")
    assert "rows 501 to 1000" in said and "y[501], where 'y' has 500" in said
    assert four.run({**scale(split=["x", "y"]), "gpus": 4})["info"]["check"]["passed"]


def test_the_log_has_the_warnings_once_and_every_members_lines(four):
    source = """__global__ void say(int first) { int unused; printf("from %d\\n", first); }"""
    job = cuda(source, {"x": fill([9])}, grid=[1], block=[1], args=["$first_row"], split=["x"])
    log = four.run({**job, "gpus": 3})["log"]
    assert log.count("never referenced") == 1 and log.endswith("from 0\nfrom 3\nfrom 6\n")


def test_the_log_has_a_compile_error_once(four):
    job = scale(SCALE.replace("x[i]", "x[nowhere]"), split=["x", "y"])
    alone, gang = on_each(four, job, (1, 4))
    assert "nowhere" in failure(gang, "compile_error")
    assert gang["log"].count("nowhere") == alone["log"].count("nowhere") > 0


def test_an_input_that_is_gathered_after_its_first_use_is_cached_whole(four):
    x = whole_numbers(50021, "float32")
    stored = four.upload(x)
    steps = [
        {"name": "sum", "op": "reduce", "inputs": {"x": stored}},
        scale(inputs={"all": stored, "sum": {"step": "sum"}}, split=["x", "y"]),
    ]
    four.run({"steps": steps, "gpus": 4})
    job = four.run(scale(inputs={"x": stored}, expect=None))
    assert job["metrics"]["cache"] == {"hits": 1, "misses": 0}
    assert_same(four.output(job, "y"), 2 * x)


def test_steps_chain_through_a_split_kernel(four):
    x = whole_numbers((100003, 3))
    cast = {"name": "x", "op": "cast", "params": {"dtype": "int32"}}
    steps = [
        {**cast, "inputs": {"x": four.upload(x.astype("int8"))}},
        {"name": "facts", **row_facts({"step": "x"}, split=["x", "dots", "twice"])},
        {"name": "running", "op": "scan", "inputs": {"x": {"step": "facts", "output": "counts"}}},
        {"name": "sorted", "op": "sort", "inputs": {"x": {"step": "facts", "output": "dots"}}},
        {"op": "reduce", "inputs": {"x": {"step": "facts", "output": "twice"}}},
    ]
    for ended in on_each(four, {"steps": steps, "keep": ["out", "running.out", "sorted.out"]}):
        assert output(four, ended, "out") == 2 * x.sum()
        assert np.array_equal(four.output(ended, "running.out"), np.cumsum(np.bincount(x.ravel())))
        dots = x @ np.array([1, 10, 100]) + np.arange(len(x))
        assert_same(four.output(ended, "sorted.out"), np.sort(dots))


def test_declared_bytes_are_shared_out_and_a_piece_is_timed(four):
    inputs = {"x": four.upload(np.full(1 << 16, 3, "float32"))}
    job = four.run(scale(inputs=inputs, split=["x", "y"], bytes=1e6, benchmark={"launches": 3}))
    assert job["info"]["split"] == {"pieces": 4, "most_rows": 1 << 14}
    assert user_row(job)["bytes"] == 1e6
    timing = job["info"]["timing"]
    assert timing["launches"] == 3
    assert timing["bytes_per_s"] * timing["median_s"] == pytest.approx(1e6 / 4, 1e-3)


def test_a_kernel_streams_through_arrays_larger_than_its_memory(cuda_service):
    start_user_pool(cuda_service, 1, "--device-memory", "256M")
    source = f"""__global__ void count(const unsigned char *x, unsigned long long *sum, int n) {{
        {INDEX}
        if (i < n && x[i] == 255) atomicAdd(sum, 1);
    }}"""
    job = cuda(
        source,
        {"x": fill([(1 << 32) + 1000], "uint8", "index")},
        threads=["$x.size"],
        args=["x", "sum", {"int32": "$x.size"}],
        outputs={"sum": {"dtype": "uint64", "shape": [], "combine": "sum"}},
        split=["x"],
    )
    assert cuda_service.run(job)["outputs"]["sum"]["values"] == (1 << 24) + 3
    said = failure(cuda_service.finish(scale(count=1 << 27)), "out_of_memory")
    assert "without 'split'" in said
