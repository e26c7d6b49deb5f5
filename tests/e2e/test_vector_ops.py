"""Scan, sort, histogram and transpose agree with NumPy, on both back ends."""

import numpy as np
import pytest

import reference
from samples import DTYPES, FLOATS, assert_close, assert_same, sample

LENGTHS = [0, 1, 2, 33, 16385, 200003]


def running_sums(x, exclusive, dtype):
    sums = np.cumsum(x, dtype=dtype)
    return np.concatenate([np.zeros(1, dtype), sums])[:-1] if exclusive else sums


@pytest.mark.parametrize("dtype", DTYPES)
def test_scan_on_every_type(cluster, dtype):
    x = sample(70001, dtype)
    stored = cluster.upload(x)
    for exclusive in (False, True):
        got = cluster.compute("scan", {"exclusive": exclusive}, x=stored)
        if dtype in FLOATS:
            margin = 1e-10 if dtype == "float64" else 2e-3  # NumPy's own is off by 1e-3.
            assert_close(got, running_sums(x, exclusive, "f8"), dtype, np.finfo(dtype).eps, margin)
        else:
            assert_same(got, running_sums(x, exclusive, "u8" if dtype[0] == "u" else "i8"))


@pytest.mark.parametrize("length", LENGTHS)
def test_scan_carries_its_sum_across_chunks(cluster, gpus, length):
    for dtype in ("int32", "int64"):
        x = sample(length, dtype)
        for exclusive in (False, True):
            got = cluster.compute("scan", {"exclusive": exclusive}, gpus, x=x)
            assert_same(got, running_sums(x, exclusive, "int64"))


def test_scans_in_one_chain_keep_their_own_sums(cluster):
    x = sample(100003, "int16")
    steps = [
        {"name": "once", "op": "scan", "inputs": {"x": cluster.upload(x)}},
        {"name": "twice", "op": "scan", "inputs": {"x": {"step": "once"}}},
        {"name": "sum", "op": "reduce", "inputs": {"x": {"step": "twice"}}},
    ]
    job = cluster.run({"steps": steps, "keep": ["twice.out", "out"]})
    assert_same(cluster.output(job, "twice.out"), x.cumsum().cumsum())
    assert_same(cluster.output(job), x.cumsum().cumsum().sum())


def sorted_by_numpy(x, descending):
    numbers = np.sort(x[x == x])
    return np.concatenate([numbers[::-1] if descending else numbers, x[x != x]])


@pytest.mark.parametrize("dtype", DTYPES)
def test_sort_on_every_type(cluster, dtype):
    x = sample(70001, dtype)
    if dtype in FLOATS:
        x[::1000] = np.resize([np.nan, -np.nan, np.inf, -np.inf, -0.0, 0.0, -np.nan], 71)
    stored = cluster.upload(x)
    for descending in (False, True):
        got = cluster.compute("sort", {"descending": descending}, x=stored)
        assert_same(got, sorted_by_numpy(x, descending))


@pytest.mark.parametrize("length", LENGTHS)
def test_sort_on_awkward_lengths(cluster, gpus, length):
    x = sample(length, "float32")
    assert_same(cluster.compute("sort", None, gpus, x=x), np.sort(x))


@pytest.mark.parametrize("values", [[np.nan], [-np.nan, np.nan], [-np.nan, 1, np.nan, np.nan]])
def test_sort_of_little_but_nan(cluster, values):
    x = np.array(values)
    for descending in (False, True):
        got = cluster.compute("sort", {"descending": descending}, x=x)
        assert_same(got, sorted_by_numpy(x, descending))


def check_histogram(cluster, x, bins, low, high, gpus=1):
    """The edges are spelt out, since NumPy has not always rounded them alike."""
    edges = np.linspace(low, high, bins + 1).astype(x.dtype if x.dtype.kind == "f" else "f8")
    want, _ = np.histogram(x[x == x].astype("float64"), edges.astype("float64"))
    assert want.any()
    got = cluster.compute("histogram", {"bins": bins, "min": low, "max": high}, gpus, x=x)
    assert_same(got, want)
    return got


@pytest.mark.parametrize("dtype", DTYPES)
def test_histogram_on_every_type(cluster, dtype):
    x = sample((131, 1009), dtype)
    check_histogram(cluster, x, 100, float(x.min()) / 2, float(x.max()))


@pytest.mark.parametrize("dtype", FLOATS)
def test_histogram_puts_values_at_and_beside_edges_where_numpy_does(cluster, gpus, dtype):
    edges = np.linspace(-0.3, 2.9, 38).astype(dtype)
    x = np.concatenate([edges, np.nextafter(edges, edges + 1), np.nextafter(edges, edges - 1)])
    x = np.tile(np.concatenate([x, np.array([np.nan, np.inf, -np.inf, 6e4], dtype)]), 300)
    got = check_histogram(cluster, x, 37, -0.3, 2.9, gpus)
    assert_same(got, np.histogram(x, 37, (-0.3, 2.9))[0])


@pytest.mark.parametrize("bins", [1, 256, 1000, 8192, 8193, 300000])
def test_histogram_with_few_and_many_bins(cluster, gpus, bins):
    check_histogram(cluster, sample(100003, "float32"), bins, -2, 3, gpus)
    check_histogram(cluster, sample(100003, "uint8"), bins, 0, 256, gpus)
    check_histogram(cluster, sample(100003, "int16"), bins, -4096, 4096, gpus)


def test_histogram_of_nothing_and_of_one_value(cluster, gpus):
    params = {"bins": 3, "min": 5, "max": 5}
    assert cluster.compute("histogram", params, gpus, x=[]).tolist() == [0, 0, 0]
    assert cluster.compute("histogram", params, gpus, x=[5, 5, 4.5, 6]).tolist() == [1, 2, 0]


@pytest.mark.parametrize(
    "shape",
    [(0, 5), (5, 0), (1, 1), (1, 9001), (9001, 3), (64, 128), (301, 197), (17, 33, 5)],
    ids=str,
)
def test_transpose_on_awkward_shapes(cluster, gpus, shape):
    x = sample(shape, "float32")
    assert_same(cluster.compute("transpose", None, gpus, x=x), x.swapaxes(0, 1))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "float16", "int32", "float64"])
def test_transpose_on_every_size_of_element(cluster, dtype):
    for channels in [(), (2,), (3,), (4,)]:
        x = sample((131, 197, *channels), dtype)
        assert_same(cluster.compute("transpose", x=x), x.swapaxes(0, 1))


def test_transpose_at_every_alignment_of_its_rows(cluster):
    for rows in range(248, 266):
        for dtype in ("int32", "int64"):
            x = sample((rows, 133), dtype)
            assert_same(cluster.compute("transpose", x=x), x.T)


def test_bfloat16_is_sorted_summed_and_counted(cluster):
    x = reference.round_to_bfloat16(sample(5001, "float32"))
    job = cluster.run({"op": "cast", "params": {"dtype": "bfloat16"}, "inputs": {"x": x.tolist()}})
    short = {"data": job["outputs"]["out"]["data"]}
    assert_same(cluster.compute("sort", x=short), np.sort(x))
    assert_close(cluster.compute("scan", x=short), x.cumsum(dtype="f8"), "float32", 2**-8, 1e-4)
    counts = cluster.compute("histogram", {"bins": 8, "min": -2, "max": 2}, x=short)
    assert_same(counts, np.histogram(x, 8, (-2, 2))[0])
