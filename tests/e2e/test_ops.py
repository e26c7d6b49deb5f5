"""The arithmetic ops agree with NumPy, on both back ends and on one, two and three ranks."""

import itertools

import numpy as np
import pytest

import reference
from reference import fill
from samples import DTYPES, FLOATS, INTEGERS, assert_close, assert_same, sample

# A scalar, empty ones, fewer rows than ranks, odd rows, one long row, and many chunks.
SHAPES = [(), (0,), (3, 0), (1,), (2, 3), (7, 11, 13), (1, 70001), (200003,)]


@pytest.mark.parametrize("dtype", DTYPES)
def test_fill_is_the_same_array_however_it_is_split(cluster, gpus, dtype):
    def made(**params):
        return cluster.compute(
            "fill", {"shape": [101, 333], "dtype": dtype, **params}, gpus
        ).ravel()

    count = 101 * 333
    assert_same(made(pattern="uniform", seed=7), reference.uniform(count, 7, dtype))
    assert_same(made(pattern="index"), np.arange(count).astype(dtype))
    assert_same(made(value=1), np.ones(count, dtype))


@pytest.mark.parametrize("dtype", FLOATS)
def test_fill_normal_is_standard_normal(cluster, gpus, dtype):
    got = cluster.compute("fill", {"shape": 100000, "dtype": dtype, "pattern": "normal"}, gpus)
    assert_close(got, reference.normal(100000, 0, "float64"), dtype, np.finfo(dtype).eps, 1e-7)
    wide = got.astype("float64")
    assert abs(wide.mean()) < 0.015 and abs(wide.std() - 1) < 0.01
    assert abs((abs(wide) > 2).mean() - 0.0455) < 0.003


def test_fill_takes_values_that_json_cannot_spell(cluster):
    for dtype, value in [("uint64", str(2**64 - 1)), ("float32", "NaN"), ("float16", "-Infinity")]:
        job = cluster.run({"op": "fill", "params": {"shape": [2], "dtype": dtype, "value": value}})
        assert job["outputs"]["out"]["values"] == [value, value]


def cast_by_the_rules(x, dtype):
    if dtype not in INTEGERS:
        with np.errstate(over="ignore"):
            return x.astype(dtype)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return np.array([0 if v != v else round(min(max(v, low), high)) for v in x.tolist()], dtype)


@pytest.mark.parametrize("source", DTYPES)
def test_cast_rounds_and_saturates(cluster, source):
    x = sample(203, source)
    if source in FLOATS:
        edges = [0.5, 1.5, 2.5, -0.5, -0.0, 127.5, 255.5, -128.5, 2.0**31, 2.0**63, 2.0**64, 1e-7]
        with np.errstate(over="ignore"):
            x = np.concatenate(
                [x * 300, np.array([*edges, np.nan, np.inf, -np.inf, -1e30], source)]
            )
    elif source != "bool":
        x = np.concatenate(
            [x, x % 100, np.array([np.iinfo(source).min, np.iinfo(source).max], source)]
        )
    stored = cluster.upload(x)
    for dtype in DTYPES:
        assert_same(
            cluster.compute("cast", {"dtype": dtype}, x=stored), cast_by_the_rules(x, dtype)
        )


def test_bfloat16_is_computed_with_and_downloads_as_float32(cluster, gpus):
    x = sample(70001, "float32")
    rounded = reference.round_to_bfloat16(x)
    job = cluster.run(
        {
            "op": "cast",
            "params": {"dtype": "bfloat16"},
            "gpus": gpus,
            "inputs": {"x": cluster.upload(x)},
        }
    )
    assert job["outputs"]["out"]["dtype"] == "bfloat16"
    assert_same(cluster.output(job), rounded)
    short = {"data": job["outputs"]["out"]["data"]}
    assert_same(
        cluster.compute("saxpy", {"alpha": 2}, gpus, x=short, y=short),
        reference.round_to_bfloat16(3 * rounded),
    )
    assert_close(
        cluster.compute("reduce", None, gpus, x=short), rounded.sum(dtype="f8"), "f8", 1e-9
    )
    assert_same(cluster.compute("reduce", {"how": "min"}, gpus, x=short), rounded.min())


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_saxpy_on_awkward_shapes(cluster, gpus, shape):
    x, y = sample(shape, "float32", 1), sample(shape, "float32", 2)
    got = cluster.compute("saxpy", {"alpha": -2.5}, gpus, x=x, y=y)
    assert_close(got, -2.5 * x.astype("float64") + y, "float32", 1e-7)


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
def test_saxpy_on_every_numeric_type(cluster, gpus, dtype):
    x, y = sample((37, 1001), dtype, 1), sample((37, 1001), dtype, 2)
    got = cluster.compute("saxpy", {"alpha": 3}, gpus, x=x, y=y)
    if dtype in INTEGERS:
        assert_same(got, x * np.array(3, dtype) + y)
    else:
        eps = np.finfo(dtype).eps
        assert_close(got, 3 * x.astype("float64") + y, dtype, eps, 8 * eps * (dtype != "float32"))


def check_reductions(cluster, gpus, x):
    stored = cluster.upload(x)

    def reduced(how):
        return cluster.compute("reduce", {"how": how}, gpus, x=stored)

    wide = x.astype("float64")
    scale = abs(wide).max()
    assert_same(reduced("min"), x.min())
    assert_same(reduced("max"), x.max())
    assert_close(reduced("mean"), wide.mean(), "float64", 0, 1e-14 * scale)
    if x.dtype.kind == "f":
        assert_close(reduced("sum"), wide.sum(), "float64", 0, 1e-14 * scale * x.size)
    else:
        assert_same(reduced("sum"), x.sum(dtype="uint64" if x.dtype.kind == "u" else "int64"))
    if x.size > 1:
        assert_close(reduced("std"), wide.std(ddof=1), "float64", 1e-12)


@pytest.mark.parametrize("dtype", DTYPES)
def test_reduce_on_every_type(cluster, gpus, dtype):
    check_reductions(cluster, gpus, sample((131, 1009), dtype))


@pytest.mark.parametrize("shape", [s for s in SHAPES if 0 not in s], ids=str)
def test_reduce_on_awkward_shapes(cluster, gpus, shape):
    check_reductions(cluster, gpus, sample(shape, "float32"))


def test_reduce_of_too_few_elements_follows_numpy(cluster, gpus):
    assert cluster.compute("reduce", None, gpus, x=np.zeros((0, 4), "int16")) == 0
    assert np.isnan(cluster.compute("reduce", {"how": "mean"}, gpus, x=[]))
    assert np.isnan(cluster.compute("reduce", {"how": "std"}, gpus, x=[5]))


@pytest.mark.parametrize("place", [0, 25000, 50000])
def test_reduce_propagates_nan(cluster, gpus, place):
    x = sample(50001, "float32")
    x[place] = np.nan
    stored = cluster.upload(x)
    for how in ("sum", "min", "max", "mean", "std"):
        assert np.isnan(cluster.compute("reduce", {"how": how}, gpus, x=stored))


def test_std_keeps_its_digits_under_a_large_mean(cluster, gpus):
    noise = np.random.default_rng(3).integers(-64, 64, 300001) / 64
    assert_close(
        cluster.compute("reduce", {"how": "std"}, gpus, x=noise + 1e9),
        noise.std(ddof=1),
        "f8",
        1e-8,
    )


def test_a_bool_is_any_byte_but_zero(cluster):
    x = np.array([0, 1, 2, 255] * 50, "uint8").view("bool")
    assert cluster.compute("reduce", x=x) == 150


def test_reduce_of_an_array_made_on_the_device(cluster, gpus):
    count = 20_000_003
    assert (
        cluster.compute("reduce", None, gpus, x=fill([count], "int32", "index"))
        == count * (count - 1) // 2
    )


@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [
        ((1, 1), (1, 1)),
        ((2, 5), (5, 3)),
        ((777, 129), (129, 65)),
        ((5, 2), (2, 9)),
        ((4, 0), (0, 3)),
        ((0, 4), (4, 3)),
        ((4, 3), (3, 0)),
        ((301, 70), (70,)),
        ((70,), (70, 301)),
        ((9,), (9,)),
    ],
    ids=str,
)
def test_matmul_on_awkward_shapes(cluster, gpus, a_shape, b_shape):
    a, b = sample(a_shape, "float32", 1), sample(b_shape, "float32", 2)
    assert_close(
        cluster.compute("matmul", None, gpus, a=a, b=b), a.astype("f8") @ b, "float32", 1e-5, 5e-5
    )


@pytest.mark.parametrize("inner", [67, 128])
@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
def test_matmul_on_every_numeric_type(cluster, gpus, dtype, inner):
    a, b = sample((131, inner), dtype, 1), sample((inner, 76), dtype, 2)
    got = cluster.compute("matmul", None, gpus, a=a, b=b)
    if dtype in INTEGERS:
        assert_same(got, a.astype("int32") @ b if dtype == "int8" else a @ b)
    else:
        eps = np.finfo(dtype).eps
        assert_close(got, a.astype("f8") @ b, dtype, eps, 1e-4 if dtype == "float16" else 500 * eps)


@pytest.mark.parametrize(
    ("precision", "least", "most"),
    [("full", 0, 1e-6), ("tf32", 1e-4, 1e-3), ("float16", 1e-4, 1e-3), ("bfloat16", 1e-3, 1e-2)],
)
def test_matmul_precision_trades_digits(cluster, gpus, precision, least, most):
    a, b = sample((768, 256), "float32", 1), sample((256, 256), "float32", 2)
    got = cluster.compute("matmul", {"precision": precision}, gpus, a=a, b=b)
    want = a.astype("float64") @ b
    if (cluster.backend, precision) == ("cpu", "tf32"):
        least = 0
    assert got.dtype == "float32"
    assert least <= np.linalg.norm(got - want) / np.linalg.norm(want) < most


def test_matmul_of_int8_at_every_alignment_of_its_rows(cluster):
    for rows, inner, columns in itertools.product([1, 67], [4, 6, 20, 64], [1, 12, 68, 130]):
        a, b = sample((rows, inner), "int8", 1), sample((inner, columns), "int8", 2)
        assert_same(cluster.compute("matmul", a=a, b=b), a.astype("int32") @ b)


def test_matmul_of_an_array_with_itself(cluster, gpus):
    a = sample((610, 610), "float64")
    stored = cluster.upload(a)
    assert_close(cluster.compute("matmul", None, gpus, a=stored, b=stored), a @ a, "f8", 0, 1e-11)


def test_every_example_runs_as_it_stands(cluster):
    ops = cluster.get("/v1/ops")["ops"]
    assert {"fill", "cast", "saxpy", "reduce", "matmul"} <= {op["name"] for op in ops}
    for op in ops:
        assert op["summary"] and all(param["help"] for param in op["params"])
        if op["name"] != "cuda":  # That one needs a compiler: see test_compile.py.
            assert cluster.run(op["example"])["op"] == op["name"]
            assert set(op["example"].get("inputs", {})) == set(op["inputs"])
