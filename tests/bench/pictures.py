"""Voronoi beside CuPy's exact distance transform, and Mandelbrot beside the card's arithmetic."""

from functools import partial

import cupy as cp
import numpy as np
from cupyx.scipy import ndimage

import card
import timing
from contest import Contest
from images import SIZES

SIDE = 8192
ITERATIONS = 4096
FLOPS_PER_ITERATION = 7  # Four products and three sums. The test for escape is not counted.


def voronoi_times(service, count):
    """Sites lie on pixels, as the peer needs. It breaks ties its own way, so compare distances."""
    sites = np.random.default_rng(count).integers(0, SIDE, (count, 2))
    view = {"width": SIDE, "height": SIDE}
    contest = Contest(service, "voronoi", view, sites=service.upload(sites.astype("float64")))
    columns, rows = cp.asarray(sites.T.copy())
    empty = cp.ones((SIDE, SIDE), "bool")
    empty[rows, columns] = False
    peer = partial(
        ndimage.distance_transform_edt, empty, return_distances=False, return_indices=True
    )

    def squares(row, column):
        return (row - cp.arange(SIDE)[:, None]) ** 2 + (column - cp.arange(SIDE)) ** 2

    nearest = contest.result()
    assert cp.array_equal(squares(rows[nearest], columns[nearest]), squares(*peer()))
    return contest.against(peer)


def voronoi(service):
    service.start_pool(1)
    yield f"{card.name()}, {SIDE} x {SIDE}"
    for count in (10_000, 1_000_000):
        yield voronoi_times(service, count).row(f"{count:,} sites", 4 * SIDE**2, "CuPy")


def mandelbrot(service):
    service.start_pool(1)
    peak = card.peak_float32_flops()
    yield f"{card.name()}, {peak / 1e12:.1f} TFLOP/s at its highest clock; a view inside the set"
    for height, width in SIZES:
        view = {"width": width, "height": height, "center": [-0.1, 0], "span": 0.5}
        contest = Contest(service, "mandelbrot", {**view, "iterations": ITERATIONS})
        assert bool((contest.result() == ITERATIONS).all())
        (seconds,) = timing.in_turns(contest.seconds, runs=5)
        rate = FLOPS_PER_ITERATION * (ITERATIONS - 1) * width * height / seconds
        speed = f"{rate / 1e12:5.1f} TFLOP/s {rate / peak:6.1%}"
        yield f"{height} x {width} {seconds * 1e3:7.1f} ms {speed}"
