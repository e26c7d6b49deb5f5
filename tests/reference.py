"""What ops that NumPy lacks must give, written from docs/ops.md. `xp` is NumPy or CuPy."""

import numpy as np

GOLDEN = 0x9E3779B97F4A7C15


def splitmix(key, draws, xp=np):
    u64 = xp.uint64
    z = (draws + u64(1)) * u64(GOLDEN) + u64(key)
    z = (z ^ (z >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> u64(27))) * u64(0x94D049BB133111EB)
    return z ^ (z >> u64(31))


def random_bits(count, seed, bits, xp=np, first=0):
    key = int(splitmix(seed, np.zeros(1, np.uint64))[0])
    return splitmix(key, xp.arange(first, first + count, dtype=xp.uint64), xp) >> xp.uint64(
        64 - bits
    )


def uniform(count, seed, dtype, xp=np):
    dtype = np.dtype(dtype)
    if dtype.kind != "f":
        return random_bits(count, seed, 1 if dtype.kind == "b" else 8 * dtype.itemsize, xp).astype(
            dtype
        )
    bits = np.finfo(dtype).nmant + 1
    return (random_bits(count, seed, bits, xp) * 2.0**-bits).astype(dtype)


def normal(count, seed, dtype, xp=np):
    draws = random_bits(2 * count, seed, 53, xp).astype(xp.float64)
    radius = xp.sqrt(-2 * xp.log((draws[0::2] + 1) * 2.0**-53))
    return (radius * xp.cos(2 * np.pi * draws[1::2] * 2.0**-53)).astype(dtype)


def round_to_bfloat16(x):
    """Finite float32 to the nearest bfloat16, ties to even, as float32."""
    bits = x.astype(np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32)


def fill(shape, dtype="float32", pattern="uniform", **more):
    """An input that is made on the device."""
    return {"fill": {"shape": shape, "dtype": dtype, "pattern": pattern, **more}}


def box_mean(image, radius, ndimage, xp=np):
    """In float64. `ndimage` is SciPy's or CuPy's."""
    sums, counts = image.astype("float64"), xp.ones(image.shape[:2] + (1,) * (image.ndim - 2))
    for axis in range(min(image.ndim, 2)):
        sums, counts = (
            ndimage.correlate1d(x, xp.ones(2 * radius + 1), axis, mode="constant")
            for x in (sums, counts)
        )
    return sums / counts


def mandelbrot(
    width, height, center=(-0.5, 0), span=3, iterations=256, precision="float32", rows=None
):
    pixel = span / width
    rows = np.arange(height) if rows is None else rows
    cx = (center[0] + (np.arange(width) + 0.5 - width / 2) * pixel).astype(precision)
    cy = (center[1] - (rows[:, None] + 0.5 - height / 2) * pixel).astype(precision)
    x, y = np.zeros((2, len(rows), width), precision)
    counts = np.full(x.shape, iterations, "int32")
    with np.errstate(over="ignore", invalid="ignore"):
        for n in range(1, iterations):
            x, y = x * x - y * y + cx, 2 * (x * y) + cy
            counts[(x * x + y * y > 4) & (counts > n)] = n
    return counts


def nearest_sites(sites, columns, rows, xp=np):
    """By trying every site on each of these pixels."""
    sites = sites.astype("float64")
    distances = (sites[:, 0] - columns[:, None]) ** 2 + (sites[:, 1] - rows[:, None]) ** 2
    return xp.where(xp.isnan(distances), xp.inf, distances).argmin(1).astype("int32")


def jacobi(grid, iterations):
    """With the op's order of additions, so the bits agree. It takes CuPy's arrays too."""
    grid = grid.copy()
    for _ in range(iterations):
        sides = grid[1:-1, :-2] + grid[1:-1, 2:]
        grid[1:-1, 1:-1] = ((grid[:-2, 1:-1] + grid[2:, 1:-1]) + sides) * grid.dtype.type(0.25)
    return grid
