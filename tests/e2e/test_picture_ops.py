"""Mandelbrot and Voronoi equal plain NumPy in every pixel, on both back ends."""

import numpy as np
import pytest

import reference
from samples import assert_same

SEAHORSES = {"center": [-0.7436, 0.1318], "span": 0.002, "iterations": 700}


@pytest.mark.parametrize(
    "view",
    [
        {"width": 1, "height": 1},
        {"width": 301, "height": 203},
        {"width": 50, "height": 2, "span": 9, "iterations": 1},
        {"width": 9, "height": 9, "center": [-2, 0], "span": 1e-3, "iterations": 17},
        {"width": 97, "height": 61, **SEAHORSES},
        {"width": 97, "height": 61, **SEAHORSES, "precision": "float64"},
    ],
    ids=lambda view: "-".join(map(str, view.values())),
)
def test_mandelbrot_counts_as_numpy_does(cluster, gpus, view):
    assert_same(cluster.compute("mandelbrot", view, gpus), reference.mandelbrot(**view))


def test_mandelbrot_has_row_zero_at_the_top(cluster):
    """The pixels are 3i, i and -i. The last two are in the set."""
    view = {"width": 1, "height": 3, "center": [0, 1], "span": 2, "iterations": 99}
    assert cluster.compute("mandelbrot", view).tolist() == [[1], [99], [99]]


def check_voronoi(cluster, sites, width, height, gpus=1):
    got = cluster.compute("voronoi", {"width": width, "height": height}, gpus, sites=sites)
    assert got.shape == (height, width)
    places = np.arange(got.size)
    if (affordable := 20_000_000 // len(sites)) < got.size:
        places = np.random.default_rng(0).choice(got.size, affordable)
    assert_same(
        got.ravel()[places], reference.nearest_sites(sites, places % width, places // width)
    )


@pytest.mark.parametrize(("width", "height"), [(1, 1), (1, 300), (20001, 2), (203, 131)])
def test_voronoi_on_awkward_shapes(cluster, gpus, width, height):
    for count in (1, 100):
        sites = np.random.default_rng(count).random((count, 2)) * [width, height]
        check_voronoi(cluster, sites, width, height, gpus)


def ring(count):
    angles = np.linspace(0, 2 * np.pi, count)
    return 500 + 450 * np.stack([np.cos(angles), np.sin(angles)], 1)


SPREADS = {
    "even": lambda rng: rng.random((3000, 2)).astype("float32") * 1100,
    "dense": lambda rng: rng.random((60000, 2)) * 1100,
    "lattice, so full of ties": lambda rng: rng.integers(0, 12, (400, 2), "int16") * 96,
    "one cluster": lambda rng: rng.normal(700, 3, (2000, 2)),
    "far outside": lambda rng: rng.normal(0, 1, (500, 2)) + np.array([-1e7, 3e6]),
    "all alike": lambda rng: np.full((5000, 2), 7, "uint8"),
    "a ring": lambda rng: ring(2000),
    "a close line": lambda rng: np.stack([500 + 1e-9 * rng.random(300), np.full(300, 9.0)], 1),
    "some missing": lambda rng: np.where(
        rng.random((90, 2)) < 0.2, np.nan, rng.random((90, 2)) * 999
    ),
}


@pytest.mark.parametrize("spread", SPREADS)
def test_voronoi_is_exact_however_the_sites_lie(cluster, spread):
    check_voronoi(cluster, SPREADS[spread](np.random.default_rng(1)), 1100, 1030)


def test_voronoi_with_no_finite_site_has_no_cells(cluster):
    got = cluster.compute("voronoi", {"width": 2, "height": 1}, sites=[["NaN", 0], [1, "Infinity"]])
    assert got.tolist() == [[-1, -1]]
