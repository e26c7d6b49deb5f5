"""Arrays of every type to test ops on, and comparisons that NaN fails."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "float32", "float64"]
DTYPES = ["bool", *INTEGERS, *FLOATS]


def sample(shape, dtype, seed=0):
    rng = np.random.default_rng(seed)
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype in FLOATS:
        return np.asarray(rng.normal(size=shape)).astype(dtype)
    limits = np.iinfo(dtype)
    return np.asarray(rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))


def integers(shape, dtype="float32", seed=0):
    """So small that their sums and products add up exactly in float32, in any order."""
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(dtype)


def assert_same(got, want):
    assert_array_equal(got, want, strict=True)


def assert_close(got, want, dtype, rtol, atol=0.0):
    assert (got.dtype, got.shape) == (np.dtype(dtype), np.shape(want))
    assert_allclose(got.astype("float64"), want, rtol=rtol, atol=atol, equal_nan=False)
