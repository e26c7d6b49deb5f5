"""The image ops' kernels beside NPP and CuPy, at an even size and an odd one."""

import math
from functools import partial

import cupy as cp
import numpy as np
from cupyx.scipy import ndimage

import card
import npp
import reference
from contest import Contest, assert_near
from reference import fill

SIZES = [[16384, 16384], [16381, 16383]]
WEIGHTS = [0.2126, 0.7152, 0.0722]
MARGINS = {"float32": 1e-5, "uint8": 0.5001}


def uniform(shape, dtype):
    return reference.uniform(math.prod(shape), 0, dtype, cp).reshape(shape)


def raced(contest, what, image, want, margin, peers_for):
    """`peers_for` gives NPP's calls that write to an array. Inside the border they must agree."""
    got = contest.result()
    assert_near(got, want, margin)
    out = cp.zeros_like(got)
    peers = peers_for(out)
    for peer in peers:
        peer()
        assert_near(out[9:-9, 9:-9], want[9:-9, 9:-9], 2 * margin + 1e-3)
    size = " x ".join(map(str, image.shape[:2]))
    return contest.against(*peers).row(f"{what}, {size}", image.nbytes + got.nbytes, "NPP")


def greyscale_row(service, size, dtype):
    image = uniform([*size, 3], dtype)
    want = sum(image[..., c].astype("float32") * np.float32(WEIGHTS[c]) for c in range(3))
    contest = Contest(service, "greyscale", image=fill(image.shape, dtype))
    return raced(
        contest,
        dtype,
        image,
        want,
        MARGINS[dtype],
        lambda out: [partial(npp.greyscale, image, out, WEIGHTS)],
    )


def cast_row(service, size, source, dtype):
    x = uniform(size, source)
    contest = Contest(service, "cast", {"dtype": dtype}, x=fill(size, source))
    want = cp.rint(x.astype("float32"))
    return raced(contest, f"to {dtype}", x, want, 0, lambda out: [partial(npp.cast, x, out)])


def transpose_row(service, size):
    x = uniform(size, "float32")
    contest = Contest(service, "transpose", x=fill(size))
    return raced(contest, "float32", x, x.T, 0, lambda out: [partial(npp.transpose, x, out)])


def box_row(service, shape, dtype):
    image = uniform(shape, dtype)
    want = reference.box_mean(image, 1, ndimage, cp).astype("float32")
    contest = Contest(service, "blur", image=fill(shape, dtype))
    what = "3 x 3 RGB bytes" if dtype == "uint8" else "3 x 3 float32"
    return raced(contest, what, image, want, MARGINS[dtype], lambda out: npp.filters(image, out, 3))


def gaussian_row(service, size):
    image = uniform(size, "float32")
    out = cp.empty_like(image)
    peer = partial(ndimage.gaussian_filter, image, 2, output=out, mode="nearest")
    peer()
    contest = Contest(service, "blur", {"sigma": 2}, image=fill(size))
    assert_near(contest.result(), out, MARGINS["float32"])
    return contest.against(peer).row(f"sigma 2, {size[0]} x {size[1]}", 2 * image.nbytes, "CuPy")


def convolve_row(service, size, side):
    image = uniform(size, "float32")
    weights = np.random.default_rng(side).random((side, side)) / side**2
    mask = cp.asarray(weights, "float32")
    want = ndimage.convolve(image, mask, mode="nearest")
    params = {"border": "nearest"}
    contest = Contest(service, "convolve", params, image=fill(size), mask=weights.tolist())
    return raced(
        contest,
        f"{side} x {side}",
        image,
        want,
        MARGINS["float32"],
        lambda out: npp.filters(image, out, side, mask),
    )


def at_both_sizes(rows):
    def benchmark(service):
        service.start_pool(1)
        yield card.name()
        for size in SIZES:
            yield from rows(service, size)
        cp.get_default_memory_pool().free_all_blocks()

    return benchmark


@at_both_sizes
def greyscale(service, size):
    yield greyscale_row(service, size, "float32")
    yield greyscale_row(service, size, "uint8")


@at_both_sizes
def cast(service, size):
    yield cast_row(service, size, "float32", "uint8")
    yield cast_row(service, size, "uint8", "float32")


@at_both_sizes
def transpose(service, size):
    yield transpose_row(service, size)


@at_both_sizes
def blur(service, size):
    yield box_row(service, size, "float32")
    yield box_row(service, [*size, 3], "uint8")
    yield gaussian_row(service, size)


@at_both_sizes
def convolve(service, size):
    yield convolve_row(service, size, 5)
    yield convolve_row(service, size, 9)
