"""Data larger than a worker's memory: chains that stream as one, spills, tiles and bands."""

import re
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import reference
from harness import Service
from reference import fill
from samples import integers

LIMIT = 1 << 20
COUNT = 3_000_017


@pytest.fixture(scope="module")
def small(backend, tmp_path_factory):
    """Three ranks with a mebibyte each."""
    folder = tmp_path_factory.mktemp("small")
    with Service(folder, backend) as service:
        service.start_pool(3, "--device-memory", str(LIMIT), "--readers", "3")
        yield service
        assert not any((service.state / "incoming").iterdir())
    shutil.rmtree(folder)


def launches(job, name):
    return sum(k["launches"] for k in job["metrics"]["kernels"] if k["name"] == name)


@pytest.mark.parametrize("shape", [[COUNT], [1, COUNT], [1001, 2999]], ids=str)
def test_every_op_that_splits_streams_whatever_the_width_of_a_row(small, gpus, shape):
    x, y = integers(shape, "float32"), integers(shape, "float32", 1)
    stored = small.upload(x)
    assert_array_equal(small.compute("saxpy", {"alpha": 3}, gpus, x=stored, y=y), 3 * x + y)
    assert_array_equal(small.compute("cast", {"dtype": "int8"}, gpus, x=stored), x.astype("int8"))
    assert small.compute("reduce", None, gpus, x=stored) == x.sum(dtype="float64")
    made = small.compute("fill", {"shape": shape, "pattern": "uniform", "seed": 3}, gpus)
    assert_array_equal(made.ravel(), reference.uniform(x.size, 3, "float32"))


@pytest.mark.parametrize("spare", [-256, 0, 256])
def test_arrays_that_fill_the_memory_to_the_byte_still_run(small, spare):
    x = integers((LIMIT - spare) // 8, "float32")
    assert_array_equal(small.compute("cast", {"dtype": "int32"}, x=small.upload(x)), x)
    filled = small.compute("fill", {"shape": [(LIMIT - spare) // 4], "pattern": "index"})
    assert_array_equal(filled, np.arange(filled.size))


def test_a_chain_streams_as_one_and_copies_nothing_out_between_its_steps(small, gpus):
    x, b = integers([20011, 64], "int16"), integers([64, 96], "float32", 1)
    steps = [
        {"name": "real", "op": "cast", "params": {"dtype": "float32"}, "inputs": {}},
        {"name": "sum", "op": "saxpy", "inputs": {"x": {"step": "real"}}},
        {"name": "low", "op": "reduce", "params": {"how": "min"}, "inputs": {"x": {"step": "sum"}}},
        {"name": "wide", "op": "matmul", "inputs": {"a": {"step": "sum"}, "b": small.upload(b)}},
        {"name": "total", "op": "reduce", "inputs": {"x": {"step": "wide"}}},
    ]
    steps[0]["inputs"]["x"] = small.upload(x)
    steps[1]["inputs"]["y"] = fill(x.shape, "float32", "constant", value=2)
    job = small.run({"steps": steps, "keep": ["low.out", "out"], "gpus": gpus})

    assert job["outputs"]["low.out"]["values"] == x.min() + 2
    assert job["outputs"]["out"]["values"] == ((x + 2.0) @ b).sum()
    assert launches(job, "cast") == launches(job, "saxpy") > 5
    if small.backend == "cuda":
        transfers = job["metrics"]["transfers"]
        assert (transfers["h2d"]["bytes"], transfers["d2h"]["bytes"]) == (x.nbytes + b.nbytes, 12)


def test_a_kept_step_leaves_while_its_chain_goes_on(small, gpus):
    x = integers([COUNT], "int32")
    stored = small.upload(x)
    steps = [
        {"name": "twice", "op": "saxpy", "inputs": {"x": stored, "y": stored}},
        {"name": "thrice", "op": "saxpy", "inputs": {"x": {"step": "twice"}, "y": stored}},
    ]
    job = small.run({"steps": steps, "keep": ["twice.out", "thrice.out", "out"], "gpus": gpus})
    for name, factor in [("twice.out", 2), ("thrice.out", 3), ("out", 3)]:
        assert_array_equal(small.output(job, name), factor * x)


@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [
        ([701, 613], [613, 811]),
        ([401, 307], [307, 1811]),
        ([3, 200003], [200003, 5]),
        ([5, 2], [2, 300007]),
        ([613], [613, 1811]),
        ([7, 400009], [400009]),
        ([400009], [400009]),
        ([2, 0], [0, 300007]),
    ],
    ids=str,
)
def test_a_product_too_large_in_any_direction_works_in_tiles(small, gpus, a_shape, b_shape):
    a, b = integers(a_shape, "float32"), integers(b_shape, "float32", 1)
    assert_array_equal(small.compute("matmul", None, gpus, a=a, b=b), a @ b)


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int64", "float16", "float64"])
def test_tiles_add_up_as_one_product_would(small, dtype):
    a, b = abs(integers([130, 4099], "int64")), abs(integers([4099, 301], "int64", 1))
    # Sums pass 2,048, above which float16 would round at every tile.
    got = small.compute("matmul", a=a.astype(dtype), b=b.astype(dtype))
    exact = (a.astype("float64") @ b).astype("int64")  # NumPy has no fast product of integers.
    assert_array_equal(got, exact.astype(got.dtype))


def test_computed_inputs_and_outputs_of_a_tiled_product_wait_on_the_disk(small, gpus):
    side = 750
    square = {"op": "matmul", "inputs": {"a": {"step": "m"}, "b": {"step": "m"}}}
    steps = [
        {"name": "m", "op": "fill", "params": {"shape": [side, side], "pattern": "uniform"}},
        {"name": "p", **square, "params": {"precision": "float16"}},
        {"name": "sum", "op": "saxpy", "inputs": {"x": {"step": "p"}, "y": {"step": "m"}}},
    ]
    m = reference.uniform(side * side, 0, "float32").reshape(side, side)
    rounded = m.astype("float16").astype("float64")
    got = small.output(small.run({"steps": steps, "gpus": gpus}))
    assert_allclose(got, rounded @ rounded + m, rtol=1e-4)


@pytest.mark.parametrize("shape", [[1501, 997], [700, 701, 3], [COUNT // 4]], ids=str)
def test_a_filter_too_large_works_in_bands(small, gpus, shape):
    image = integers(shape, "float32")
    stored = small.upload(image)
    mask = integers([9, 3][: image.ndim], "float32", 1)
    weights = mask.reshape(mask.shape + (1,) * (image.ndim - mask.ndim))
    got = small.compute("convolve", {"border": "reflect"}, gpus, image=stored, mask=mask)
    assert_array_equal(got, ndimage.convolve(image, weights))
    got = small.compute("blur", {"radius": 2}, gpus, image=stored)
    assert_allclose(got, reference.box_mean(image, 2, ndimage), atol=1e-6)


def test_a_chain_of_filters_hands_its_images_on_by_the_disk(small, gpus):
    steps = [
        {"name": "once", "op": "blur", "inputs": {"image": fill([901, 703, 3], "uint8")}},
        {"name": "twice", "op": "blur", "inputs": {"image": {"step": "once"}}},
        {
            "op": "greyscale",
            "params": {"weights": [0, 1, 0]},
            "inputs": {"image": {"step": "twice"}},
        },
    ]
    want = reference.uniform(901 * 703 * 3, 0, "uint8").reshape(901, 703, 3)[..., 1]
    for _ in range(2):
        want = np.rint(reference.box_mean(want, 1, ndimage))
    assert_array_equal(small.output(small.run({"steps": steps, "gpus": gpus})), want)


def test_scans_histograms_and_pictures_stream(small):
    x = integers([COUNT], "int8")
    stored = small.upload(x)
    assert_array_equal(small.compute("scan", x=stored), x.cumsum())
    counts = small.compute("histogram", {"bins": 9, "min": -4, "max": 4}, x=stored)
    assert_array_equal(counts, np.bincount(x + 4))

    view = {"width": 801, "height": 703, "iterations": 20}
    assert_array_equal(small.compute("mandelbrot", view), reference.mandelbrot(**view))
    sites = np.random.default_rng(0).random((9, 2)) * 800
    rows, columns = np.indices((703, 801)).reshape(2, -1)
    cells = small.compute("voronoi", {"width": 801, "height": 703}, sites=sites)
    assert_array_equal(cells.ravel(), reference.nearest_sites(sites, columns, rows))


@pytest.mark.parametrize(("op", "shape"), [("sort", [COUNT]), ("transpose", [1001, 2999])])
def test_an_op_that_cannot_stream_fails_with_both_figures(small, op, shape):
    error = small.finish({"op": op, "inputs": {"x": fill(shape)}})["error"]
    needed, allowed = map(int, re.findall(r"\d+", error["message"]))
    assert error["code"] == "out_of_memory" and needed > 4 * np.prod(shape) and allowed == LIMIT


def test_a_job_that_fits_in_no_way_fails_with_both_figures_and_harms_nothing(service):
    (worker,) = service.start_pool(1, "--device-memory", "16K")
    error = service.finish({"op": "reduce", "inputs": {"x": fill([COUNT])}})["error"]
    needed, allowed = map(int, re.findall(r"\d+", error["message"]))
    assert error["code"] == "out_of_memory" and needed > allowed == 16384
    assert_array_equal(service.compute("saxpy", x=[1.0] * 9000, y=[2.0] * 9000), [3] * 9000)
    assert service.workers()[0]["executor_pid"] == worker["executor_pid"]

    service.stop_pools()
    service.start_pool(1, "--device-memory", str(needed))
    assert service.compute("reduce", x=fill([50], "int32", "index")) == 1225


def test_stages_that_take_turns_give_the_same_answers(service):
    service.start_pool(1, "--device-memory", "512K", "--no-overlap")
    a, b = integers([401, 413], "float32"), integers([413, 411], "float32", 1)
    assert_array_equal(service.compute("matmul", a=a, b=b), a @ b)
    assert_array_equal(service.compute("saxpy", x=a, y=a), 2 * a)
