"""The array ops on more than 2^31 elements, on a GPU. The arrays never leave it: a product picks
rows out of an image, and a vector is known by sums that depend on its order."""

import shutil

import numpy as np
import pytest
from scipy import ndimage

import reference
from conftest import skip_without_gpu
from harness import Service
from reference import fill
from samples import assert_close, assert_same

HEIGHT, WIDTH = 46411, 46351
COUNT = HEIGHT * WIDTH
MIDDLE = 2**31 // WIDTH

# The first, those around element 2^31, and the last.
ROWS = np.array([0, 1, MIDDLE - 1, MIDDLE, MIDDLE + 1, HEIGHT - 2, HEIGHT - 1])


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    skip_without_gpu()
    folder = tmp_path_factory.mktemp("huge")
    with Service(folder, "cuda") as service:
        (worker,) = service.start_pool(1)
        if worker["gpu"]["memory_bytes"] < 30 << 30:
            pytest.skip("these arrays need a GPU with 30 GiB")
        yield service
    shutil.rmtree(folder)


def picked_rows(card, op, params, dtype="uint8", **inputs):
    picker = (ROWS[:, None] == np.arange(HEIGHT)).astype(dtype)
    steps = [
        {"name": "huge", "op": op, "params": params, "inputs": inputs},
        {"op": "matmul", "inputs": {"a": card.upload(picker), "b": {"step": "huge"}}},
    ]
    return card.output(card.run({"steps": steps}))


def input_rows(first, end, pitch=WIDTH):
    """Of a uniform fill of bytes."""
    first, end = max(first, 0), min(end, HEIGHT)
    bits = reference.random_bits((end - first) * pitch, 0, 8, first=first * pitch)
    return bits.reshape(-1, pitch).astype("float64")


def filtered_rows(apply, reach):
    return np.array([apply(input_rows(r - reach, r + reach + 1))[min(r, reach)] for r in ROWS])


IMAGE = fill([HEIGHT, WIDTH], "uint8")


@pytest.mark.parametrize("radius", [1, 2, 9])
def test_blur(card, radius):
    want = filtered_rows(lambda rows: reference.box_mean(rows, radius, ndimage), radius)
    got = picked_rows(card, "blur", {"radius": radius}, image=IMAGE)
    assert_same(got, np.rint(want).astype("uint8"))


def test_convolve(card):
    mask = np.arange(15).reshape(5, 3) / 128
    want = filtered_rows(lambda rows: ndimage.convolve(rows, mask), 2)
    got = picked_rows(card, "convolve", {"border": "reflect"}, image=IMAGE, mask=mask.tolist())
    assert_same(got, np.rint(want).astype("uint8"))


def test_greyscale(card):
    colours = np.array([input_rows(r, r + 1, 3 * WIDTH).reshape(WIDTH, 3) for r in ROWS])
    got = picked_rows(card, "greyscale", None, image=fill([HEIGHT, WIDTH, 3], "uint8"))
    assert_close(got, colours @ [0.2126, 0.7152, 0.0722], "uint8", 0, 0.5001)


def test_resize(card):
    width = WIDTH + 100
    places = (np.arange(width) + 0.5) * WIDTH / width - 0.5
    want = [np.interp(places, np.arange(WIDTH), input_rows(r, r + 1)[0]) for r in ROWS]
    got = picked_rows(card, "resize", {"width": width, "height": HEIGHT}, image=IMAGE)
    assert_close(got, np.array(want), "uint8", 0, 0.5001)


def test_transpose(card):
    got = picked_rows(card, "transpose", None, x=fill([WIDTH, HEIGHT], "uint8", "index"))
    assert_same(got, (np.arange(WIDTH) * HEIGHT + ROWS[:, None]).astype("uint8"))


def test_cast(card):
    got = picked_rows(card, "cast", {"dtype": "int16"}, "int16", x=IMAGE)
    assert_same(got, filtered_rows(lambda rows: rows, 0).astype("int16"))


def test_mandelbrot(card):
    view = {"width": WIDTH, "height": HEIGHT, "span": 1.5, "iterations": 30}
    got = picked_rows(card, "mandelbrot", view, "int32")
    assert_same(got, reference.mandelbrot(**view, rows=ROWS))


def test_voronoi(card):
    sites = np.random.default_rng(0).random((200, 2)) * WIDTH
    view = {"width": WIDTH, "height": HEIGHT}
    want = [reference.nearest_sites(sites, np.arange(WIDTH), np.full(WIDTH, r)) for r in ROWS]
    assert_same(picked_rows(card, "voronoi", view, "int32", sites=sites.tolist()), np.array(want))


def test_jacobi(card):
    def relaxed(row, reach=9):
        first, end = max(row - reach, 0), min(row + reach + 1, HEIGHT)
        bits = reference.random_bits((end - first) * WIDTH, 0, 24, first=first * WIDTH)
        grid = (bits / 2**24).astype("float32").reshape(-1, WIDTH)
        return reference.jacobi(grid, reach)[row - first]

    got = picked_rows(card, "jacobi", {"iterations": 9}, "float32", grid=fill([HEIGHT, WIDTH]))
    assert_same(got, np.array([relaxed(row) for row in ROWS]))


VECTOR = fill([COUNT], "uint8", "index")
COUNTS = [len(range(value, COUNT, 256)) for value in range(256)]


def sum_of_running_sums(card, *steps):
    """Each element counts once for every place from its own to the end. This wraps at 2^64."""
    x = {"step": steps[-1]["name"]} if steps else VECTOR
    scan = {"name": "sums", "op": "scan", "inputs": {"x": x}}
    total = {"op": "reduce", "inputs": {"x": {"step": "sums"}}}
    return int(card.output(card.run({"steps": [*steps, scan, total]})))


def test_histogram(card):
    got = card.compute("histogram", {"bins": 256, "min": 0, "max": 256}, x=VECTOR)
    assert got.tolist() == COUNTS


def test_scan(card):
    want = sum(v * (n * (COUNT - v) - 128 * n * (n - 1)) for v, n in enumerate(COUNTS))
    assert sum_of_running_sums(card) == want % 2**64


def test_sort(card):
    want = sum(v * (n * sum(COUNTS[v:]) - n * (n - 1) // 2) for v, n in enumerate(COUNTS))
    sort = {"name": "sorted", "op": "sort", "inputs": {"x": VECTOR}}
    assert sum_of_running_sums(card, sort) == want % 2**64
