"""Jacobi against NumPy, bit for bit."""

import numpy as np
import pytest

import reference
from reference import fill
from samples import assert_same, sample


def relax(cluster, grid, gpus=1, **params):
    inputs = {"grid": cluster.upload(grid)}
    job = cluster.run({"op": "jacobi", "params": params, "inputs": inputs, "gpus": gpus})
    return cluster.output(job), job["info"]


SHAPES = [(1, 1), (2, 5), (3, 3), (4, 300), (300, 3), (17, 113), (51, 257), (131, 500)]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_jacobi_on_awkward_shapes(cluster, gpus, shape):
    for dtype, iterations in (("float32", 19), ("float64", 10)):
        grid = sample(shape, dtype)
        got, info = relax(cluster, grid, gpus, iterations=iterations)
        assert_same(got, reference.jacobi(grid, iterations))
        assert (info["iterations"], info["converged"]) == (iterations, False)


def test_jacobi_with_few_iterations_or_no_cells(cluster, gpus):
    grid = sample((40, 150), "float32")
    for iterations in (0, 1, 7, 8, 16):
        got, _ = relax(cluster, grid, gpus, iterations=iterations)
        assert_same(got, reference.jacobi(grid, iterations))
    assert relax(cluster, np.empty((0, 4)), gpus)[0].shape == (0, 4)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_jacobi_stops_at_the_first_iteration_within_the_tolerance(cluster, gpus, dtype):
    grid = sample((60, 260), dtype)
    for last in (1, 8, 11, 21):
        want = reference.jacobi(grid, last)
        move = float(abs(want - reference.jacobi(grid, last - 1)).max())
        got, info = relax(cluster, grid, gpus, tolerance=move)
        assert_same(got, want)
        assert (info["iterations"], info["converged"]) == (last, True)
        assert info["change"] == pytest.approx(move)


def test_a_nan_spreads_and_never_settles(cluster, gpus):
    grid = np.zeros((30, 140), "float32")
    grid[0, 0] = np.nan
    assert relax(cluster, grid, gpus, tolerance=1)[1]["iterations"] == 1
    grid[20, 112] = np.nan
    got, info = relax(cluster, grid, gpus, tolerance=1, iterations=9)
    assert_same(got, reference.jacobi(grid, 9))
    assert (info["iterations"], info["converged"]) == (9, False)


def test_jacobi_between_other_steps_with_halos_of_several_letters(cluster, gpus):
    shape = [26, 9001]
    steps = [
        {"name": "j", "op": "jacobi", "params": {"iterations": 9}, "inputs": {"grid": fill(shape)}},
        {"op": "transpose", "inputs": {"x": {"step": "j"}}},
    ]
    want = reference.jacobi(reference.uniform(26 * 9001, 0, "float32").reshape(shape), 9)
    job = cluster.run({"steps": steps, "gpus": gpus})
    assert_same(cluster.output(job), want.T)
    assert (job["metrics"]["transfers"]["peer"]["bytes"] > 0) == (gpus > 1)


def test_jacobi_refuses_other_types_and_shapes(empty):
    for grid, word in [(fill([4, 4], "int32"), "cast"), (fill([4]), "height x width")]:
        error = empty.expect(422, "POST", "/v1/jobs", {"op": "jacobi", "inputs": {"grid": grid}})
        assert word in error["error"]["message"] and error["error"]["field"] == "/inputs/grid"


def test_a_long_run_is_many_short_launches(cluster):
    if cluster.backend == "cpu":
        pytest.skip("only a GPU has launches")
    params = {"iterations": 4000}
    job = {"op": "jacobi", "params": params, "inputs": {"grid": fill([8192, 8192])}, "keep": []}
    ended = cluster.run(job)
    (row,) = [row for row in ended["metrics"]["kernels"] if row["name"] == "jacobi"]
    assert row["cooperative"] and 1 < row["launches"] < 400
    assert ended["info"]["iterations"] == 4000


def test_a_very_long_run_keeps_no_record_of_every_launch(cluster):
    if cluster.backend == "cuda":
        pytest.skip("one GPU would take twenty minutes to make so many")
    _, info = relax(cluster, sample((4, 4), "float32"), iterations=300_000)
    assert (info["iterations"], info["measured_in_part"]) == (300_000, True)
